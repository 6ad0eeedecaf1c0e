"""Enforces rules that cannot be decided while a graph is traced.

A broken rule is an error wherever one can be raised. Elsewhere it makes the call's results invalid,
so that they cannot pass for right:

| Rule on | TensorFlow on a CPU | On a GPU | XLA     | ONNX and LiteRT     |
| ------- | ------------------- | -------- | ------- | ------------------- |
| Shapes  | Error               | Error    | Invalid | The runtime's error |
| Values  | Error               | Invalid  | Invalid | Invalid             |

On a GPU, to assert a value would mean waiting for the device.
"""

import functools
import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.checks import text_of

# The rules of the current call that were not asserted: scalar bools, and whether each is on shapes.
_unasserted: ContextVar[list[tuple[tf.Tensor, bool]]] = ContextVar("tf_roi_ops.unasserted")


def invalid_value(dtype: tf.DType) -> Any:
    """NaN, or for other types what `jax.numpy.take` gives past the end."""
    if dtype.is_integer:
        return dtype.max if dtype.is_unsigned else dtype.min
    return {tf.bool: True, tf.string: ""}.get(dtype, math.nan)


def require(function: str, holds: tf.Tensor, rule: str) -> list[tf.Operation]:
    """Enforces a rule on shapes, or on another scalar that is worth a wait for a GPU.

    Returns the assertion, if there is one, for other ops to wait for.
    """
    if _has_assertions():
        return [tf.debugging.Assert(holds, [f"{function}: {rule}."])]
    _unasserted.get([]).append((holds, True))
    return []


def require_values(function: str, values: tf.Tensor | None, holds: tf.Tensor, rule: str) -> None:
    """Enforces a rule on a tensor. `holds` has a bool for each of its elements, or for each row.

    The error shows the first of `values` that breaks the rule, unless they are None.
    """
    if not assert_values(function, values, holds, rule):
        _unasserted.get([]).append((tf.reduce_all(tf.reshape(holds, [-1])), False))


def assert_values(function: str, values: tf.Tensor | None, holds: tf.Tensor, rule: str) -> bool:
    """`require_values` for a caller that makes the rows concerned invalid itself.

    Returns whether it could assert the rule.
    """
    may_be_on_gpu = "CPU" not in holds.device and tf.config.get_visible_devices("GPU")
    if not _has_assertions() or (may_be_on_gpu and not context.target().is_exported):
        return False

    def fail() -> None:
        if values is None:
            tf.debugging.Assert(False, [f"{function}: {rule}."])
            return
        first = tf.boolean_mask(values[None], ~holds[None])[:1]
        if tf.executing_eagerly():
            message = f"{function}: {rule}, got {text_of(first.numpy()[0].tolist())}."
            raise tf.errors.InvalidArgumentError(None, None, message)
        tf.debugging.Assert(False, [f"{function}: {rule}, got", first], summarize=5)

    tf.cond(tf.reduce_all(holds), lambda: None, fail)
    return True


def call_with_checks(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a public function, and applies the rules that it could not assert to its results."""
    rules: list[tuple[tf.Tensor, bool]] = []
    token = _unasserted.set(rules)
    try:
        results = function(*args, **kwargs)
    finally:
        _unasserted.reset(token)
    if rules:  # Forward mode traces derivatives during the call, in graphs of their own.
        graph = tf.compat.v1.get_default_graph()
        rules = [x for x in rules if not tf.is_symbolic_tensor(x[0]) or x[0].graph is graph]
    if not rules:
        return results
    holds = tf.cast(functools.reduce(tf.logical_and, [holds for holds, _ in rules]), tf.int64)
    on_shapes = [holds for holds, is_on_shapes in rules if is_on_shapes]
    if on_shapes and not context.in_xla():
        agree = functools.reduce(tf.logical_and, on_shapes)
        holds = _refused_unless(agree, holds, f"{name}_shapes_must_agree")
    return tf.nest.map_structure(lambda result: _invalid_unless(holds, result), results)


def _has_assertions() -> bool:
    return not context.in_xla() and context.target().is_tensorflow


def _refused_unless(agree: tf.Tensor, scalar: tf.Tensor, name: str) -> tf.Tensor:
    """Passes a scalar through a `Reshape` that fails unless `agree`. The error has the name.

    The node gets one copy of it or two. OpenVINO checks a node only when its input's shape changes.
    """
    return tf.reshape(tf.fill(np.array([2]) - tf.cast(agree, tf.int64), scalar), [], name)


def _invalid_unless(holds: tf.Tensor, result: Any) -> Any:
    """`holds` is 0 or 1. This is arithmetic, as tf2onnx makes six nodes of a `tf.where`."""
    if isinstance(result, tf.RaggedTensor):
        return result.with_flat_values(_invalid_unless(holds, result.flat_values))
    dtype = result.dtype
    if dtype == tf.bool:
        return result | (holds < 1)
    if not dtype.is_integer:  # A product, so that the gradient is NaN too.
        return result * tf.cast(tf.gather([math.nan, 1.0], holds), dtype)
    if dtype == tf.int32 and _has_assertions():
        # On a GPU, arithmetic on int32 runs on the host. The least int32 has the bits of -0.0.
        least = tf.bitcast(tf.int32.min, tf.float32)
        return tf.bitcast(tf.where(holds > 0, tf.bitcast(result, tf.float32), least), tf.int32)
    if dtype.is_unsigned:
        return tf.maximum(result, tf.gather(tf.constant([dtype.max, 0], dtype), holds))
    return tf.minimum(result, tf.gather(tf.constant([dtype.min, dtype.max], dtype), holds))
