"""Calls the native ops of non-maximum suppression."""

from typing import Any

import tensorflow as tf

from tf_roi_ops._core import raw_ops
from tf_roi_ops._ops.nms.options import MulticlassNmsOptions, NmsOptions, Thresholds


def nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: tf.Tensor | None,
    options: NmsOptions,
    thresholds: Thresholds,
) -> tuple[tf.Tensor, tf.Tensor]:
    inputs = boxes, scores, raw_ops.optional(classes)
    return _suppress("Nms", inputs, options, thresholds, class_aware=classes is not None)


def multiclass_nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    options: MulticlassNmsOptions,
    thresholds: Thresholds,
) -> tuple[tf.Tensor, ...]:
    return _suppress("MulticlassNms", (boxes, scores), options, thresholds)


def _suppress(
    op: str,
    inputs: tuple[tf.Tensor, ...],
    options: NmsOptions,
    thresholds: Thresholds,
    **attrs: Any,
) -> Any:
    attrs |= options.attributes()
    if thresholds is None:
        return raw_ops.call(op, *inputs, **attrs)
    del attrs["iou_threshold"], attrs["score_threshold"]
    return raw_ops.call(f"{op}AtRunTime", *inputs, *thresholds, **attrs)


raw_ops.no_gradient("Nms", "NmsAtRunTime", "MulticlassNms", "MulticlassNmsAtRunTime")
