"""Arithmetic that graph optimisers and converters leave as it is written."""

import math

import numpy as np
import tensorflow as tf

from tf_roi_ops._arguments import TensorLike


def rounded(value: tf.Tensor) -> tf.Tensor:
    """A finite product or sum that is not fused with the next sum, nor reordered into it."""
    return tf.minimum(value, value.dtype.max)


def divide(value: tf.Tensor, divisor: TensorLike) -> tf.Tensor:
    """Of a finite value. A constant divisor would become a reciprocal, and 21 / 7 not 3."""
    return value / (tf.minimum(tf.abs(value), 0) + divisor)


def select(condition: tf.Tensor, chosen: tf.Tensor, other: float) -> tf.Tensor:
    """`tf.where` for values that may not be finite.

    tf2onnx turns `tf.where` into products and a sum, unless it tests for NaN or has a constant
    branch that is not finite.
    """
    marked = tf.where(condition, math.nan, 0.0)
    return tf.where(is_nan(marked), chosen, constant(other, chosen.dtype))


def columns_of(boxes: tf.Tensor) -> list[tf.Tensor]:
    """LiteRT cannot unstack an empty tensor."""
    return [tf.gather(boxes, k, axis=boxes.shape.rank - 1) for k in range(boxes.shape[-1])]


def as_float32(values: tf.Tensor) -> tf.Tensor:
    """A true bool may be any byte but 0, such as Pillow's 255, and a cast can keep that byte."""
    floats = tf.cast(values, tf.float32)
    return tf.minimum(tf.abs(floats), 1) if values.dtype == tf.bool else floats


def is_nan(value: tf.Tensor) -> tf.Tensor:
    return tf.not_equal(value, value)


def constant(value: float, dtype: tf.DType) -> tf.Tensor:
    """Rounded once, from 64 bits."""
    with np.errstate(over="ignore"):
        return tf.constant(dtype.as_numpy_dtype(value))


def clip(value: tf.Tensor, least: TensorLike, most: TensorLike) -> tf.Tensor:
    """Gives `least` if the bounds cross."""
    return tf.maximum(tf.minimum(value, most), least)


def round_away(value: tf.Tensor) -> tf.Tensor:
    """Halves go away from zero. Adding 0.5 first would round 0.49999997 up."""
    size = tf.abs(value)
    whole = tf.floor(size)
    whole += tf.cast(size - whole >= 0.5, value.dtype)
    return tf.where(value < 0, -whole, whole)
