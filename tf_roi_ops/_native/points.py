"""The compiled ops that sum bilinear reads at points."""

from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops import _portable
from tf_roi_ops._core import raw_ops
from tf_roi_ops._core.gradients import refuse_second_derivative
from tf_roi_ops._core.raw_ops import Gradients
from tf_roi_ops._options import (
    DeformableAttentionOptions,
    DeformColumnsOptions,
    GridSampleOptions,
    SamplingOptions,
)


def sum_at_points(
    maps: Sequence[tf.Tensor],
    points: tf.Tensor,
    weights: tf.Tensor | None,
    options: SamplingOptions,
) -> tf.Tensor:
    weights = raw_ops.optional(weights, points.dtype)
    return raw_ops.call(options.op, maps, points, weights, **options.attributes())


def _register(kind: type[SamplingOptions]) -> None:
    method = kind.op

    @raw_ops.gradient_of(method)
    def _forward(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
        *maps, points, weights = op.inputs
        wanted = [raw_ops.is_wanted(op, k) for k in range(len(op.inputs))]
        inputs, attrs = (maps, points, weights, upstream), raw_ops.attrs_of(op)
        return [
            *(
                raw_ops.call(f"{method}Grad", *inputs, **attrs)
                if any(wanted[:-2])
                else [None] * len(maps)
            ),
            *(
                raw_ops.call(f"{method}PointGrad", *inputs, **attrs)
                if any(wanted[-2:])
                else [None] * 2
            ),
        ]

    def _by_stock_ops(op: tf.Operation, moves: Gradients, outputs: slice) -> Gradients:
        """Forward mode and second derivatives are too rare for kernels of their own."""
        inputs, options = list(op.inputs), raw_ops.options_of(op)
        points, _, upstream = inputs[-3:]
        moves = [
            tf.zeros_like(x) if m is None else m
            for m, x in zip(moves, inputs[outputs], strict=True)
        ]
        if points.shape.rank is None:
            return refuse_second_derivative(inputs, moves[0])
        zero = tf.UnconnectedGradients.ZERO
        with tf.GradientTape() as outer:
            outer.watch(inputs)
            with tf.GradientTape() as inner:
                # Copies, so that the inner tape does not follow `upstream` back to the inputs.
                copies = [tf.identity(x) for x in inputs[:-1]]
                inner.watch(copies)
                given = copies[-1] if options.has_weights else None
                sums = _portable.sum_at_points(copies[:-2], copies[-2], given, options)
            gradients = inner.gradient(sums, copies[outputs], upstream, zero)
        return outer.gradient(gradients, inputs, moves)

    @raw_ops.gradient_of(f"{method}Grad")
    def _of_maps(op: tf.Operation, *moves: tf.Tensor | None) -> Gradients:
        return _by_stock_ops(op, list(moves), slice(len(moves)))

    @raw_ops.gradient_of(f"{method}PointGrad")
    def _of_points(op: tf.Operation, *moves: tf.Tensor | None) -> Gradients:
        return _by_stock_ops(op, list(moves), slice(len(op.inputs) - 3, len(op.inputs) - 1))


for _kind in (GridSampleOptions, DeformableAttentionOptions, DeformColumnsOptions):
    _register(_kind)
