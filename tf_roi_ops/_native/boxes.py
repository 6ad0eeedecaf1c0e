"""The compiled ops that compare boxes with boxes."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roi_ops import _portable
from tf_roi_ops._core import raw_ops
from tf_roi_ops._options import BoxIouOptions, MatchBoxesOptions, MulticlassNmsOptions, NmsOptions


def box_iou(
    boxes1: tf.Tensor, boxes2: tf.Tensor, row_starts: tf.Tensor | None, options: BoxIouOptions
) -> tf.Tensor:
    inputs = boxes1, boxes2, raw_ops.optional(row_starts)
    return raw_ops.call("BoxIou", *inputs, ragged=row_starts is not None, **options.attributes())


def match_boxes(
    boxes: tf.Tensor, targets: tf.Tensor, options: MatchBoxesOptions
) -> tuple[tf.Tensor, tf.Tensor]:
    return raw_ops.call("MatchBoxes", boxes, targets, **options.attributes())


def nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: tf.Tensor | None,
    options: NmsOptions,
    thresholds: tuple[tf.Tensor, tf.Tensor] | None,
) -> tuple[tf.Tensor, tf.Tensor]:
    inputs = boxes, scores, raw_ops.optional(classes)
    return _suppress("Nms", inputs, options, thresholds, class_aware=classes is not None)


def multiclass_nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    options: MulticlassNmsOptions,
    thresholds: tuple[tf.Tensor, tf.Tensor] | None,
) -> tuple[tf.Tensor, ...]:
    return _suppress("MulticlassNms", (boxes, scores), options, thresholds)


def _suppress(
    op: str,
    inputs: tuple[tf.Tensor, ...],
    options: NmsOptions,
    thresholds: tuple[tf.Tensor, tf.Tensor] | None,
    **attrs: Any,
) -> Any:
    attrs |= options.attributes()
    if thresholds is None and not tf.executing_eagerly():
        return raw_ops.call(op, *inputs, **attrs)
    # In eager mode TensorFlow keeps a kernel for each set of attributes, for good, and a sweep over
    # thresholds would leak.
    thresholds = thresholds or _as_tensors(options.iou_threshold, options.score_threshold)
    del attrs["iou_threshold"], attrs["score_threshold"]
    return raw_ops.call(f"{op}AtRunTime", *inputs, *thresholds, **attrs)


@functools.lru_cache(maxsize=64)
def _as_tensors(iou: float, score: float) -> tuple[tf.Tensor, tf.Tensor]:
    """From arrays, as TensorFlow also keeps the tensor of each Python number."""
    return tf.constant(np.array(iou)), tf.constant(np.array(score))


@raw_ops.gradient_of("BoxIou")
def _box_iou_gradient(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    attrs = raw_ops.attrs_of(op) | {"ragged": op.get_attr("ragged")}
    gradients = [
        raw_ops.call("BoxIouGrad", *op.inputs, upstream, argument=argument, **attrs)
        if raw_ops.is_wanted(op, position)
        else None
        for position, argument in enumerate(("boxes1", "boxes2"))
    ]
    return [*gradients, None]


@raw_ops.tangent_of("BoxIouGrad")
def _box_iou_tangent(op: tf.Operation, moves: tf.Tensor) -> tf.Tensor:
    row_starts = op.inputs[2] if op.get_attr("ragged") else None
    which = int(tf.compat.as_str(op.get_attr("argument")) == "boxes2")
    options = raw_ops.options_of(op)
    return _portable.box_iou_tangent(list(op.inputs[:2]), row_starts, options, which, moves)


raw_ops.no_gradient("MatchBoxes", "Nms", "NmsAtRunTime", "MulticlassNms", "MulticlassNmsAtRunTime")
