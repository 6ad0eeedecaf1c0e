"""Keeps small eager tensors, as to make one takes longer than to run a small op."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf


def reshape(tensor: tf.Tensor, shape: list[Any]) -> tf.Tensor:
    """`tf.reshape` to a list takes several times as long in eager mode."""
    if tf.executing_eagerly() and max(shape) < 2**31:  # An int64 would go to the GPU and back.
        return tf.raw_ops.Reshape(tensor=tensor, shape=_shape_on_host(*shape))
    return tf.reshape(tensor, shape)


@functools.lru_cache(64)
def _shape_on_host(*shape: int) -> tf.Tensor:
    with tf.device("CPU:0"):
        return tf.constant(shape, tf.int32)


@functools.lru_cache(16)
def repeated_range(count: int, repeats: int) -> tf.Tensor:
    with tf.device("CPU:0"):
        return tf.constant(np.repeat(np.arange(count, dtype=np.int64), repeats))
