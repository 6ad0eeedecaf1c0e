"""The part of `python -m tf_roi_ops` that runs under JAX."""

from collections.abc import Callable
from typing import Any

import jax


def pool_and_differentiate(pool: Callable[[Any], Any], features: Any) -> tuple[Any, Any]:
    pooled, backward = jax.vjp(pool, jax.numpy.asarray(features))
    return pooled, backward(jax.numpy.ones_like(pooled))[0]
