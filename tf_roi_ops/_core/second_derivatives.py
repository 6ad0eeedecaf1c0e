"""The gradients of the native gradient ops, from portable ops.

Second derivatives by boxes and points are too rare for kernels of their own, so the portable back
end is differentiated twice. Forward mode comes this way too: TensorFlow differentiates a gradient
op by its upstream gradient, which gives the Jacobian-vector product of the forward op.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_roi_ops._core.gradients import capture
from tf_roi_ops._core.raw_ops import Gradients
from tf_roi_ops._core.tf_internals import wants_gradient


def gradient_of_gradient_op(
    op: tf.Operation,
    given: Sequence[tf.Tensor | None],
    forward: Callable[..., tf.Tensor],
    by: slice,
) -> Gradients:
    """Differentiates an op that gave the gradients of `forward` by the slice `by` of its inputs.

    The op's inputs are those of `forward`, and then the upstream gradient. `given` has the upstream
    gradient of each of its results.
    """
    inputs = list(op.inputs)
    first = range(len(inputs))[by]
    given = [tf.zeros_like(x) if g is None else g for g, x in zip(given, inputs[by], strict=True)]
    wanted = [k for k, x in enumerate(inputs) if x.dtype.is_floating and wants_gradient(op, k)]

    def first_derivatives(*inputs: tf.Tensor) -> list[tf.Tensor]:
        return _pull_back(forward, inputs[:-1], first, inputs[-1])

    found = dict(zip(wanted, _pull_back(first_derivatives, inputs, wanted, given), strict=True))
    return [found.get(k) for k in range(len(inputs))]


def gradient_of_box_gradient_op(
    op: tf.Operation, given: tf.Tensor, forward: Callable[..., tf.Tensor], by: int
) -> Gradients:
    """`gradient_of_gradient_op` for a gradient by boxes, which does no work if `given` is zero.

    A `tf.function` under two tapes differentiates every op in it, with zeros for those that nobody
    asked about. A penalty on the features' gradient should not pay for the boxes'.
    """
    is_used = tf.reduce_any(tf.not_equal(given, 0))
    return tf.cond(
        is_used,
        lambda: gradient_of_gradient_op(op, [given], forward, slice(by, by + 1)),
        lambda: [
            tf.zeros_like(x) if x.dtype.is_floating and wants_gradient(op, k) else None
            for k, x in enumerate(op.inputs)
        ],
    )


def refuse(op: tf.Operation, given: tf.Tensor) -> Gradients:
    """The gradient of a gradient op with inputs of unknown rank, which portable ops cannot take.

    As a `tf.function` may ask for it unwanted, the refusal waits for a gradient other than zero.
    XLA drops assertions, so there the answer is NaN.
    """
    unused = tf.reduce_all(tf.equal(given, 0))
    message = "tf_roi_ops: a second derivative needs boxes and points of a known rank."
    with tf.control_dependencies([tf.debugging.Assert(unused, [message])]):
        value = tf.where(unused, 0.0, float("nan"))
    return [
        tf.fill(tf.shape(x), tf.cast(value, x.dtype)) if x.dtype.is_floating else None
        for x in op.inputs
    ]


def _pull_back(
    function: Callable[..., Any], inputs: Sequence[tf.Tensor], by: Sequence[int], upstream: Any
) -> list[tf.Tensor]:
    """The vector-Jacobian product of a function, for its inputs at the positions `by`."""
    # Copies, so that the gradient does not follow `upstream` back to the inputs.
    copies = list(map(tf.identity, inputs))
    sources = [copies[k] for k in by]
    if tf.executing_eagerly():
        with tf.GradientTape() as tape:
            tape.watch(sources)
            results = function(*copies)
        found = tape.gradient(results, sources, upstream)
    else:  # A tape records nothing while an accumulator around a `tf.function` builds this graph.
        found = tf.gradients(function(*copies), sources, capture(upstream))
    return [
        tf.zeros_like(x) if g is None else tf.convert_to_tensor(g)
        for g, x in zip(found, sources, strict=True)
    ]
