"""Hand-written gradients for the portable ops.

TensorFlow's own gradient of a loop fails under XLA, and keeps the tensors of every iteration. So a
portable op computes its result from stopped inputs, and attaches a gradient function to it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.tf_internals import (
    PossibleTapeGradientTypes,
    record_operation,
    stop_recording,
)


def with_gradient(
    result: tf.Tensor, inputs: Sequence[tf.Tensor], gradient: Callable[[tf.Tensor], Any]
) -> tf.Tensor:
    """Attaches `gradient(upstream)` to a result that was computed from stopped `inputs`."""
    if context.target().is_exported:  # An exported file is for inference, and would only grow.
        return result
    stopped = tf.stop_gradient(result)
    # In a graph, forward mode would take the custom gradient's node for an identity, and give 0.
    with stop_recording():
        tied = tf.custom_gradient(lambda *_: (stopped, gradient))(*inputs)
    record_operation("PortableOps", [tied], inputs, lambda x: tf.nest.flatten(gradient(x)))
    return tied


def capture(values: Any) -> Any:
    """Brings tensors into the graph that is being traced.

    The gradient of a `tf.function` is a graph of its own, and can reach only one graph back.
    """
    return tf.nest.map_structure(
        lambda x: tf.identity(x) if context.is_from_outside(x) else x, values
    )


def type_of_sums(dtype: tf.DType) -> tf.DType:
    """The type for a scatter or a reduction, which has any number of terms and no compensation."""
    has_float64 = dtype == tf.float64 or not tf.config.list_logical_devices("TPU")
    return tf.float64 if has_float64 else tf.float32


def is_wanted(tensor: tf.Tensor) -> bool:
    """Whether anyone may ask for the gradient by this tensor. A graph prunes it if nobody does."""
    return not tf.executing_eagerly() or PossibleTapeGradientTypes([tensor]) > 0


def reshape(tensor: tf.Tensor, shape: Sequence[Length]) -> tf.Tensor:
    """`tf.reshape`, whose own gradient fails on an empty tensor with a side beyond an int32."""
    if tensor.shape.num_elements() != 0:
        return tf.reshape(tensor, shape)
    return with_gradient(tf.zeros(shape, tensor.dtype), [tensor], lambda _: tf.zeros_like(tensor))


def gather_rows(rows: tf.Tensor, indices: tf.Tensor, count: Length) -> tf.Tensor:
    """`tf.gather` from `count` rows, with a dense gradient."""
    indices, count = capture((indices, count))
    taken = tf.gather(tf.stop_gradient(rows), indices)
    return with_gradient(taken, [rows], lambda upstream: scatter_add_rows(upstream, indices, count))


def scatter_add_rows(rows: tf.Tensor, indices: tf.Tensor, count: Length) -> tf.Tensor:
    """Adds `rows` into `count` rows of zeros. It is the transpose of `gather_rows`."""
    indices, count = capture((indices, count))
    terms = tf.cast(tf.stop_gradient(rows), type_of_sums(rows.dtype))
    sums = tf.cast(tf.math.unsorted_segment_sum(terms, indices, count), rows.dtype)
    return with_gradient(sums, [rows], lambda upstream: gather_rows(upstream, indices, count))
