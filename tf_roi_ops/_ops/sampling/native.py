"""Calls the native ops that sample at points, and registers their gradients."""

from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops._core import context, raw_ops, second_derivatives
from tf_roi_ops._core.raw_ops import Gradients
from tf_roi_ops._core.tf_internals import wants_gradient
from tf_roi_ops._ops.layout.api import from_channels_last, to_channels_last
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


def gains_from_planes(features: tf.Tensor, grid: tf.Tensor) -> bool:
    """Whether to read a channels-first map in place. Only the CPU kernel can, without a copy."""
    may_run_elsewhere = context.target().is_exported or tf.config.get_visible_devices("GPU")
    is_narrow = features.dtype in (tf.float32, tf.float16, tf.bfloat16)
    return is_narrow and grid.shape.rank == 4 and not may_run_elsewhere


def sample_planes(features: tf.Tensor, grid: tf.Tensor, options: SamplingOptions) -> tf.Tensor:
    inputs = [features], grid, raw_ops.optional(None, grid.dtype)
    return raw_ops.call("GridSample", *inputs, channels_first=True, **options.attributes())


@raw_ops.gradient_of("GridSample")
def _gradient_in_either_layout(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    features, channels_first = op.inputs[0], op.get_attr("channels_first")
    features, upstream = (to_channels_last(x, channels_first) for x in (features, upstream))
    by_map, *others = _gradient(op, upstream, [features])
    return [None if by_map is None else from_channels_last(by_map, channels_first), *others]


@raw_ops.gradient_of("DeformableAttention", "DeformColumns")
def _gradient_of_channels_last(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    return _gradient(op, upstream, op.inputs[:-2])


def _gradient(op: tf.Operation, upstream: tf.Tensor, maps: Sequence[tf.Tensor]) -> Gradients:
    points, weights = op.inputs[-2:]
    if not maps[0].dtype.is_floating:
        return [None] * len(op.inputs)

    def by(suffix: str, positions: range) -> Gradients:
        if not any(wants_gradient(op, k) for k in positions):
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
    """Differentiates an op that gave the gradients by the slice `by` of its inputs.

    Those are the maps, the points, the weights and the upstream gradient.
    """
    options = raw_ops.options_of(op)
    if op.inputs[-3].shape.rank is None:
        return second_derivatives.refuse(op, next(x for x in given if x is not None))

    def sums_of(*inputs: tf.Tensor) -> tf.Tensor:
        *maps, points, weights = inputs
        return portable.sum_at_points(
            maps, points, weights if options.has_weights else None, options
        )

    return second_derivatives.gradient_of_gradient_op(op, given, sums_of, by)
