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
    if context.target().format:  # An exported file is for inference, and would only grow.
        return result
    stopped = tf.stop_gradient(result)
    # In a graph, forward mode would take the custom gradient's node for an identity, and give 0.
    with stop_recording():
        tied = tf.custom_gradient(lambda *_: (stopped, gradient))(*inputs)
    record_operation("StockOps", [tied], inputs, lambda x: tf.nest.flatten(gradient(x)))
    return tied


def capture(values: Any) -> Any:
    """Brings tensors into the graph that is being traced.

    The gradient of a `tf.function` is a graph of its own, and can reach only one graph back.
    """
    graph = tf.compat.v1.get_default_graph()
    return tf.nest.map_structure(
        lambda x: tf.identity(x) if tf.is_symbolic_tensor(x) and x.graph is not graph else x, values
    )


def refuse_second_derivative(
    inputs: Sequence[tf.Tensor], upstream: tf.Tensor
) -> list[tf.Tensor | None]:
    """The gradient of whatever computes a gradient for boxes.

    A `tf.function` under two tapes differentiates every op in it, wanted or not. The refusal thus
    waits for a gradient other than zero. XLA drops assertions, so there the answer is NaN.
    """
    unused = tf.reduce_all(tf.equal(upstream, 0))
    message = "tf_roi_ops: a gradient with respect to boxes cannot be differentiated again."
    with tf.control_dependencies([tf.debugging.Assert(unused, [message])]):
        value = tf.where(unused, 0.0, float("nan"))
    return [
        tf.fill(tf.shape(x), tf.cast(value, x.dtype)) if x.dtype.is_floating else None
        for x in inputs
    ]


def differentiable_once(result: tf.Tensor, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
    """Marks a derivative by boxes, so that differentiating it again by `inputs` is refused."""
    inputs = capture(inputs)
    return with_gradient(
        result, inputs, lambda upstream: refuse_second_derivative(inputs, upstream)
    )


def box_gradient(
    result: tf.Tensor,
    inputs: Sequence[tf.Tensor],
    upstream: tf.Tensor,
    tangent: Callable[[tf.Tensor], tf.Tensor],
) -> tf.Tensor:
    """Marks a gradient by boxes, and gives it forward mode.

    Forward mode differentiates a gradient by its `upstream`, which gives `tangent(direction)`, the
    Jacobian-vector product. The refusal of second derivatives is a node of its own, so that it is
    reached only on the way to `inputs`.
    """
    refusal = differentiable_once(tf.zeros_like(result), inputs)
    return with_gradient(result, [upstream], tangent) + refusal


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
