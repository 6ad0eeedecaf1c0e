"""Calls the compiled `box_iou`, and registers its gradient."""

import tensorflow as tf

from tf_roi_ops._core import raw_ops, second_derivatives
from tf_roi_ops._core.raw_ops import Gradients
from tf_roi_ops._core.tf_internals import wants_gradient
from tf_roi_ops._ops.iou import portable
from tf_roi_ops._ops.iou.options import BoxIouOptions


def box_iou(
    boxes1: tf.Tensor, boxes2: tf.Tensor, row_starts: tf.Tensor | None, options: BoxIouOptions
) -> tf.Tensor:
    inputs = boxes1, boxes2, raw_ops.optional(row_starts)
    return raw_ops.call("BoxIou", *inputs, ragged=row_starts is not None, **options.attributes())


@raw_ops.gradient_of("BoxIou")
def _gradient(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    attrs = raw_ops.attrs_of(op) | {"ragged": op.get_attr("ragged")}
    gradients = [
        raw_ops.call("BoxIouGrad", *op.inputs, upstream, argument=argument, **attrs)
        if wants_gradient(op, position)
        else None
        for position, argument in enumerate(("boxes1", "boxes2"))
    ]
    return [*gradients, None]


@raw_ops.gradient_of("BoxIouGrad")
def _gradient_of_gradient(op: tf.Operation, given: tf.Tensor) -> Gradients:
    if any(x.shape.rank is None for x in op.inputs[:2]):
        return second_derivatives.refuse(op, given)

    def overlaps(boxes1: tf.Tensor, boxes2: tf.Tensor, row_starts: tf.Tensor) -> tf.Tensor:
        starts = row_starts if op.get_attr("ragged") else None
        return portable.box_iou(boxes1, boxes2, starts, raw_ops.options_of(op))

    by = int(tf.compat.as_str(op.get_attr("argument")) == "boxes2")
    return second_derivatives.gradient_of_box_gradient_op(op, given, overlaps, by)
