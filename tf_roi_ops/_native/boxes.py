"""The compiled ops that compare boxes with boxes."""

import tensorflow as tf

from tf_roi_ops import _options
from tf_roi_ops._native import raw
from tf_roi_ops._options import as_attributes


def box_iou(
    boxes1: tf.Tensor, boxes2: tf.Tensor, row_starts: tf.Tensor | None, options: _options.BoxIou
) -> tf.Tensor:
    inputs = boxes1, boxes2, raw.optional(row_starts)
    return raw.call("BoxIou", *inputs, ragged=row_starts is not None, **as_attributes(options))


def match_boxes(
    boxes: tf.Tensor, targets: tf.Tensor, options: _options.MatchBoxes
) -> tuple[tf.Tensor, tf.Tensor]:
    return raw.call("MatchBoxes", boxes, targets, **as_attributes(options))


def nms(
    boxes: tf.Tensor, scores: tf.Tensor, classes: tf.Tensor | None, options: _options.Nms
) -> tuple[tf.Tensor, tf.Tensor]:
    inputs = boxes, scores, raw.optional(classes)
    return raw.call("Nms", *inputs, class_aware=classes is not None, **as_attributes(options))


@raw.gradient_of("BoxIou")
def _box_iou_gradient(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    attrs = raw.attrs_of(op, _options.BoxIou) | {"ragged": op.get_attr("ragged")}
    gradients = [
        raw.call("BoxIouGrad", *op.inputs, upstream, argument=argument, **attrs)
        if raw.is_wanted(op, position)
        else None
        for position, argument in enumerate(("boxes1", "boxes2"))
    ]
    return [*gradients, None]


raw.no_second_derivative("BoxIouGrad")
raw.no_gradient("MatchBoxes", "Nms")
