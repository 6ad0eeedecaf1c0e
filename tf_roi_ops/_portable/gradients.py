"""Gradients are written out, as those of loops fail under XLA and keep every step's tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record
from tensorflow.python.ops.gradients_util import PossibleTapeGradientTypes

from tf_roi_ops._derivatives import refuse_second_derivative
from tf_roi_ops._portable import context
from tf_roi_ops._portable.loops import Length


def with_gradient(
    result: tf.Tensor, inputs: Sequence[tf.Tensor], gradient: Callable[[tf.Tensor], Any]
) -> tf.Tensor:
    """Ties a result that was worked out from stopped inputs to those inputs."""
    if context.target().format:  # Exported files serve, and would only grow.
        return result
    stopped = tf.stop_gradient(result)
    # In a graph, forward mode would take the custom gradient's node for an identity, and give 0.
    with record.stop_recording():
        tied = tf.custom_gradient(lambda *_: (stopped, gradient))(*inputs)
    record.record_operation("StockOps", [tied], inputs, lambda x: tf.nest.flatten(gradient(x)))
    return tied


def local(values: Any) -> Any:
    """Brings tensors into the graph that is being traced.

    The gradient of a `tf.function` is a graph of its own, and can reach only one graph back.
    """
    graph = tf.compat.v1.get_default_graph()
    return tf.nest.map_structure(
        lambda x: tf.identity(x) if tf.is_symbolic_tensor(x) and x.graph is not graph else x, values
    )


def differentiable_once(result: tf.Tensor, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
    """For a result that is a derivative by boxes."""
    inputs = local(inputs)
    return with_gradient(
        result, inputs, lambda upstream: refuse_second_derivative(inputs, upstream)
    )


def box_gradient(
    result: tf.Tensor,
    inputs: Sequence[tf.Tensor],
    upstream: tf.Tensor,
    tangent: Callable[[tf.Tensor], tf.Tensor],
) -> tf.Tensor:
    """Forward mode differentiates a gradient by its upstream, which gives `tangent(moves)`.

    The refusal is a node of its own, so that it is reached only on the way to `inputs`.
    """
    refusal = differentiable_once(tf.zeros_like(result), inputs)
    return with_gradient(result, [upstream], tangent) + refusal


def type_of_sums(dtype: tf.DType) -> tf.DType:
    """For a scatter or a reduction, whose terms may be any number and cannot be compensated."""
    has_float64 = dtype == tf.float64 or not tf.config.list_logical_devices("TPU")
    return tf.float64 if has_float64 else tf.float32


def is_wanted(tensor: tf.Tensor) -> bool:
    """Whether anyone may ask for its gradient. A graph prunes it if nobody does."""
    return not tf.executing_eagerly() or PossibleTapeGradientTypes([tensor]) > 0


def reshape(tensor: tf.Tensor, shape: Sequence[Length]) -> tf.Tensor:
    """TensorFlow's own gradient fails on an empty tensor with a side beyond an int32."""
    if tensor.shape.num_elements() != 0:
        return tf.reshape(tensor, shape)
    return with_gradient(tf.zeros(shape, tensor.dtype), [tensor], lambda _: tf.zeros_like(tensor))


def take(rows: tf.Tensor, indices: tf.Tensor, count: Length) -> tf.Tensor:
    """`tf.gather` from `count` rows, with a dense gradient."""
    indices, count = local((indices, count))
    taken = tf.gather(tf.stop_gradient(rows), indices)
    return with_gradient(taken, [rows], lambda upstream: add_at(upstream, indices, count))


def add_at(rows: tf.Tensor, indices: tf.Tensor, count: Length) -> tf.Tensor:
    """The transpose of `take`."""
    indices, count = local((indices, count))
    terms = tf.cast(tf.stop_gradient(rows), type_of_sums(rows.dtype))
    sums = tf.cast(tf.math.unsorted_segment_sum(terms, indices, count), rows.dtype)
    return with_gradient(sums, [rows], lambda upstream: take(upstream, indices, count))
