"""Calls the compiled ops that sample at points, and registers their gradients."""

from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops._core import raw_ops
from tf_roi_ops._core.gradients import refuse_second_derivative
from tf_roi_ops._core.raw_ops import Gradients
from tf_roi_ops._ops.sampling import portable
from tf_roi_ops._ops.sampling.options import SamplingOptions


def sum_at_points(
    maps: Sequence[tf.Tensor],
    points: tf.Tensor,
    weights: tf.Tensor | None,
    options: SamplingOptions,
) -> tf.Tensor:
    weights = raw_ops.optional(weights, points.dtype)
    return raw_ops.call(options.op, maps, points, weights, **options.attributes())


@raw_ops.gradient_of("GridSample", "DeformableAttention", "DeformColumns")
def _gradient(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    *maps, points, weights = op.inputs
    if not maps[0].dtype.is_floating:
        return [None] * len(op.inputs)

    def by(suffix: str, positions: range) -> Gradients:
        if not any(raw_ops.is_wanted(op, k) for k in positions):
            return [None] * len(positions)
        name = op.type.removeprefix(raw_ops.PREFIX) + suffix
        return raw_ops.call(name, maps, points, weights, upstream, **raw_ops.attrs_of(op))

    if raw_ops.attrs_of(op).get("mode") in ("nearest", b"nearest"):
        return [*by("Grad", range(1)), tf.zeros_like(points), None]
    return [*by("Grad", range(len(maps))), *by("PointGrad", range(len(maps), len(op.inputs)))]


@raw_ops.gradient_of("GridSampleGrad", "DeformableAttentionGrad", "DeformColumnsGrad")
def _gradient_of_map_gradient(op: tf.Operation, *given: tf.Tensor | None) -> Gradients:
    return _second_derivative(op, given, slice(-3))


@raw_ops.gradient_of(
    "GridSamplePointGrad", "DeformableAttentionPointGrad", "DeformColumnsPointGrad"
)
def _gradient_of_point_gradient(op: tf.Operation, *given: tf.Tensor | None) -> Gradients:
    return _second_derivative(op, given, slice(-3, -1))


def _second_derivative(op: tf.Operation, given: Sequence[tf.Tensor | None], by: slice) -> Gradients:
    """Differentiates a gradient op by running the portable back end under two tapes.

    Forward mode and second derivatives are too rare for kernels of their own. The op's inputs are
    the maps, the points, the weights and the upstream gradient. It gave the gradients by those in
    the slice `by`, and `given` has the upstream gradient of each.
    """
    inputs, options = list(op.inputs), raw_ops.options_of(op)
    given = [tf.zeros_like(x) if g is None else g for g, x in zip(given, inputs[by], strict=True)]
    if inputs[-3].shape.rank is None:
        return refuse_second_derivative(inputs, given[0])
    with tf.GradientTape() as outer:
        outer.watch(inputs)
        with tf.GradientTape() as inner:
            # Copies, so that the inner tape does not follow `upstream` back to the inputs.
            *maps, points, weights, upstream = copies = [*map(tf.identity, inputs[:-1]), inputs[-1]]
            inner.watch(copies[:-1])
            sums = portable.sum_at_points(
                maps, points, weights if options.has_weights else None, options
            )
        gradients = inner.gradient(sums, copies[by], upstream, tf.UnconnectedGradients.ZERO)
    return outer.gradient(gradients, inputs, given)
