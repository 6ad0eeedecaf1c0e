"""Splits a call into its arrays and what is fixed, and carries Keras's masks both ways."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import tensorflow as tf

from tf_roi_ops._core.arguments import to_python
from tf_roi_ops._core.checks import Checks
from tf_roi_ops._core.keras_internals import mask_of, set_mask
from tf_roi_ops._jax import devices, programs, sharding


class Masked(NamedTuple):
    value: Any
    mask: Any


def call(
    function: Callable[..., Any],
    name: str,
    settings: dict[str, Any] | None,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Calls a function that takes tensors on JAX arrays.

    For a layer's method, `settings` holds all that its result depends on besides the arguments.
    """
    signature = inspect.signature(function)
    given = {
        argument: _prepared(Checks(name), signature.parameters[argument], value)
        for argument, value in signature.bind(*args, **kwargs).arguments.items()
    }
    if settings is not None:
        given = jax.tree.map(_with_mask, given)
    paths, tree = jax.tree.flatten_with_path(given)
    owners = [(path[0].key, x) for path, x in paths if _is_array(x)]
    fixed = [None if _is_array(x) else x for _, x in paths]

    def on_tensors(*tensors: tf.Tensor) -> Any:
        rest = iter(tensors)
        filled = tree.unflatten(next(rest) if x is None else x for x in fixed)
        results = function(**_unmasked(filled))
        if _has_static_shapes(tensors) and not _has_static_shapes(results):
            raise Checks(name).error(TypeError, "a size", "be known as JAX traces", "a tracer")
        return results if settings is None else jax.tree.map(_with_mask, results)

    has_constants = any(
        len(path) > 1 and not _is_array(x) and _takes_arrays(signature.parameters[path[0].key])
        for path, x in paths
    )
    options = (settings or {}) | given | {"has_constants": has_constants}
    # Text tells 1 from 1.0 and True, as the checks of options do.
    key = getattr(function, "func", function), name, tree, repr((settings, fixed))
    program = programs.Program(
        key, devices.target(), sharding.batch_of(name, owners, options), on_tensors
    )
    return _unmasked(programs.run(program, [x for _, x in owners]))


def _has_static_shapes(tensors: Any) -> bool:
    return all(x.shape.is_fully_defined() for x in jax.tree.leaves(tensors))


def _is_array(value: Any) -> bool:
    return isinstance(value, jax.Array | np.ndarray)


def _takes_arrays(parameter: inspect.Parameter) -> bool:
    """A size may be a tensor in TensorFlow, but JAX needs every shape as it traces."""
    annotation = str(parameter.annotation)
    return ("Tensor" in annotation or "Any" in annotation) and not parameter.name.endswith("_size")


def _prepared(check: Checks, parameter: inspect.Parameter, value: Any) -> Any:
    """Makes arrays of what changes from call to call, and Python values of the options."""

    def array(x: Any) -> Any:
        if isinstance(x, tf.RaggedTensor):
            raise check.error(TypeError, parameter.name, "be padded under JAX", "a RaggedTensor")
        if hasattr(x, "next"):  # A Keras SeedGenerator.
            return x.next()
        if isinstance(x, jax.Array):
            is_key = jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)
            return jax.random.key_data(x) if is_key else x
        if hasattr(x, "__jax_array__"):  # A Keras variable.
            return x.__jax_array__()
        return np.asarray(x) if hasattr(x, "dtype") else x

    def option(x: Any) -> Any:
        is_known = hasattr(x, "dtype") and not isinstance(x, jax.core.Tracer)
        return to_python(np.asarray(x) if is_known else x)

    return jax.tree.map(array if _takes_arrays(parameter) else option, value)


def _with_mask(value: Any) -> Any:
    mask = mask_of(value)
    return value if mask is None else Masked(value, mask)


def _unmasked(tree: Any) -> Any:
    """Puts each mask back onto its array."""

    def attached(x: Any) -> Any:
        if not isinstance(x, Masked):
            return x
        set_mask(*x)
        return x.value

    return jax.tree.map(attached, tree, is_leaf=lambda x: isinstance(x, Masked))
