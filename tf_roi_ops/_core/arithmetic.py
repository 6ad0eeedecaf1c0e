"""Arithmetic for the portable ops, which graph optimisers and converters leave as it is written."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roi_ops._core import context

# Masks from these ops hold only 0 and 1, and so can stay on a GPU.
_GIVE_CLEAN_BOOLS = (
    *("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"),
    *("LogicalAnd", "LogicalOr", "LogicalNot", "Any", "All"),
)


def fusion_barrier(value: tf.Tensor) -> tf.Tensor:
    """Returns `value`, which must be finite, and keeps it apart from the next operation.

    XLA would otherwise fuse `a * b + c` into one instruction, or reorder a sum. That rounds
    differently from the native kernels, and could move a bin's edge.
    """
    return tf.minimum(value, value.dtype.max)


def divide(value: tf.Tensor, divisor: Any) -> tf.Tensor:
    """A true division of a finite value.

    With a constant divisor, optimisers multiply by its reciprocal, and 21 / 7 is then not 3. So
    this hides that the divisor is constant.
    """
    quotient = value / (tf.minimum(tf.abs(value), 0) + divisor)
    is_small = isinstance(divisor, int) and divisor <= 2**12
    if not (is_small and value.dtype == tf.float32 and context.target().onnx_opset):
        return quotient
    # OpenVINO multiplies by the reciprocal of any divisor, so the quotient is corrected by its
    # remainder. Veltkamp's split gives two halves of 12 bits, whose products are exact.
    scaled = fusion_barrier(quotient * (2**12 + 1))
    high = scaled - fusion_barrier(scaled - quotient)
    remainder = fusion_barrier(value - high * divisor) - (quotient - high) * divisor
    return quotient + remainder / divisor


def select(condition: tf.Tensor, chosen: tf.Tensor, other: float) -> tf.Tensor:
    """`tf.where` for values that may not be finite.

    tf2onnx turns `tf.where` into products and a sum, unless it tests for NaN or has a constant
    branch that is not finite.
    """
    marked = tf.where(condition, math.nan, 0.0)
    return tf.where(is_nan(marked), chosen, constant(other, chosen.dtype))


def columns_of(boxes: tf.Tensor) -> list[tf.Tensor]:
    """`tf.unstack` along the last axis, which LiteRT cannot do to an empty tensor."""
    return [tf.gather(boxes, k, axis=boxes.shape.rank - 1) for k in range(boxes.shape[-1])]


def as_float32(values: tf.Tensor) -> tf.Tensor:
    """A cast in which true gives 1.

    A true bool may be any byte but 0, such as Pillow's 255. On a CPU `tf.cast` can keep that byte,
    and on a GPU it reads only the lowest bit, so there the host does the cast.
    """
    if values.dtype != tf.bool:
        return tf.cast(values, tf.float32)
    with tf.device("CPU:0") if _may_misread_on_gpu(values) else nullcontext():
        return tf.minimum(tf.abs(tf.cast(values, tf.float32)), 1)


def clean_bools(bools: tf.Tensor) -> tf.Tensor:
    """Makes each byte 0 or 1, where the next op might not take every other byte for true."""
    # XLA's `&` works on the bits of a byte.
    return as_float32(bools) > 0.5 if context.in_xla() or _may_misread_on_gpu(bools) else bools


def _may_misread_on_gpu(bools: tf.Tensor) -> bool:
    if context.in_xla() or context.target().is_exported or not tf.config.get_visible_devices("GPU"):
        return False
    return not (tf.is_symbolic_tensor(bools) and bools.op.type in _GIVE_CLEAN_BOOLS)


def is_nan(value: tf.Tensor) -> tf.Tensor:
    return tf.not_equal(value, value)


def constant(value: float, dtype: tf.DType) -> tf.Tensor:
    """A scalar that is rounded once, from 64 bits, as the native kernels round their options."""
    with np.errstate(over="ignore"):
        return tf.constant(dtype.as_numpy_dtype(value))


def clip(value: tf.Tensor, least: Any, most: Any) -> tf.Tensor:
    """Limits `value` to `least` .. `most`. It gives `least` if the bounds cross."""
    return tf.maximum(tf.minimum(value, most), least)


def round_away(value: tf.Tensor) -> tf.Tensor:
    """Rounds halves away from zero, as C does. Adding 0.5 first would round 0.49999997 up."""
    size = tf.abs(value)
    whole = tf.floor(size)
    whole += tf.cast(size - whole >= 0.5, value.dtype)
    return tf.where(value < 0, -whole, whole)
