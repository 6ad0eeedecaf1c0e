"""What the gradients of both back ends share."""

from collections.abc import Sequence

import tensorflow as tf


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
