"""The Keras layers of non-maximum suppression."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal

import tensorflow as tf

from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.options import BoxFormat
from tf_roi_ops._boxes.valid import check_score_mask, check_valid_mask, with_rank
from tf_roi_ops._core.arguments import Arguments
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.keras_internals import mask_of, set_mask
from tf_roi_ops._core.layer import Shape, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._core.shared_help import help_from
from tf_roi_ops._ops.nms.api import Detections, Selection, multiclass_nms, nms


class _NmsLayer(BoxLayer):
    def _options_with(self, **thresholds: TensorLike | None) -> dict[str, Any]:
        return self._options() | {k: v for k, v in thresholds.items() if v is not None}

    def _valid_scores(
        self, boxes: TensorLike, scores: tf.Tensor, valid: TensorLike | None
    ) -> TensorLike | None:
        """Joins the `valid` that a call was given with Keras masks, into a bool for each score."""
        masks = [mask for mask in (self._valid(boxes), mask_of(scores)) if mask is not None]
        if not masks:
            return valid
        if valid is not None:
            masks.append(self._check_valid(valid, boxes, scores))
        expanded = [with_rank(mask, len(scores.shape)) for mask in masks]
        return tf.broadcast_to(functools.reduce(tf.logical_and, expanded), tf.shape(scores))

    @staticmethod
    def _pass_masks_on(found: Any, *inputs: TensorLike) -> Any:
        """If an input has a Keras mask, each list of the result gets one for its padding."""
        if any(mask_of(x) is not None for x in inputs):
            for column in found[:-1]:
                set_mask(column, found.indices >= 0)
        return found


@register
@help_from(nms)
class NMS(_NmsLayer):
    """`tf_roi_ops.nms` as a layer.

    Greedy non-maximum suppression, with a result of fixed shape. There is no gradient. A Keras mask
    on the scores marks padding too.

    Args:
        max_output_size: K, the length of the result. The search stops when it has kept this many
            boxes of an image.
        iou_threshold: A box is dropped if its IoU with a kept box of its class is above this.
        score_threshold: A box is dropped unless its score is above this.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        valid: Bools shaped like `scores`. False marks padding, which is never kept. So does a Keras
            mask on the boxes.
        iou_threshold: A scalar tensor to use in place of the layer's own threshold.
        score_threshold: A scalar tensor to use in place of the layer's own threshold.

    Examples:
        >>> NMS(100, iou_threshold=0.7)(tf.ones([2, 9, 4]), tf.ones([2, 9])).indices.shape
        TensorShape([2, 100])
    """

    def __init__(
        self,
        max_output_size: int,
        *,
        iou_threshold: float = 0.5,
        score_threshold: float = -math.inf,
        box_format: BoxFormat = "xyxy",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            max_output_size=max_output_size,
            iou_threshold=iou_threshold,
            score_threshold=score_threshold,
            box_format=box_format,
        )
        self.compute_output_shape((None, self._numbers), (None,))

    def call(
        self,
        boxes: TensorLike,
        scores: tf.Tensor,
        classes: TensorLike | None = None,
        valid: TensorLike | None = None,
        iou_threshold: TensorLike | None = None,
        score_threshold: TensorLike | None = None,
    ) -> Selection:
        options = self._options_with(iou_threshold=iou_threshold, score_threshold=score_threshold)
        valid = self._valid_scores(boxes, scores, valid)
        found = nms(boxes, scores, classes=classes, valid=valid, **options)
        return self._pass_masks_on(found, boxes, scores)

    def _check_valid(self, valid: TensorLike, boxes: TensorLike, scores: tf.Tensor) -> tf.Tensor:
        return check_valid_mask(Arguments(self.name), valid, boxes)

    def compute_output_shape(
        self, boxes_shape: Shape, scores_shape: Shape, classes_shape: Shape | None = None
    ) -> Any:
        classes = spec(classes_shape, tf.int32)
        return self._output_shape(spec(boxes_shape), spec(scores_shape), classes)


@register
@help_from(multiclass_nms)
class MultiClassNMS(_NmsLayer):
    """`tf_roi_ops.multiclass_nms` as a layer.

    A detector's last step: suppresses each class on its own, and keeps the best of all. There is no
    gradient. A Keras mask on the scores marks padding too.

    Args:
        max_output_size: K, the length of the result. The search stops when it has kept this many
            boxes of an image.
        iou_threshold: A kept box acts on those of its class whose IoU with it is above this.
        score_threshold: A box is kept only while its score is above this.
        max_per_class: How many boxes one class may keep. By default there is no limit.
        method: `"hard"` drops the boxes that a kept one overlaps. Soft-NMS multiplies their scores:
            `"linear"` by `1 - iou`, and `"gaussian"` all of them by `exp(-iou**2 / sigma)`. A
            negative score, such as a logit, is divided instead, so that it falls too.
        sigma: The width of the Gaussian, which is twice TensorFlow's `soft_nms_sigma`.
        class_agnostic: If True, each box enters once, with its best class (the lowest, on a tie),
            and boxes of all classes suppress one another. It excludes `max_per_class`.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        valid: `[B, N]` or `[B, N, C]` bools. False marks padding, which is never kept. So does a
            Keras mask on the boxes.
        iou_threshold: A scalar tensor to use in place of the layer's own threshold.
        score_threshold: A scalar tensor to use in place of the layer's own threshold.

    Examples:
        >>> MultiClassNMS(100)(tf.ones([2, 9, 4]), tf.ones([2, 9, 80])).boxes.shape
        TensorShape([2, 100, 4])
    """

    def __init__(
        self,
        max_output_size: int,
        *,
        iou_threshold: float = 0.5,
        score_threshold: float = -math.inf,
        max_per_class: int | None = None,
        method: Literal["hard", "linear", "gaussian"] = "hard",
        sigma: float = 0.5,
        class_agnostic: bool = False,
        box_format: BoxFormat = "xyxy",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            max_output_size=max_output_size,
            iou_threshold=iou_threshold,
            score_threshold=score_threshold,
            max_per_class=max_per_class,
            method=method,
            sigma=sigma,
            class_agnostic=class_agnostic,
            box_format=box_format,
        )
        self.compute_output_shape((None, self._numbers), (None, None))

    def call(
        self,
        boxes: TensorLike,
        scores: tf.Tensor,
        valid: TensorLike | None = None,
        iou_threshold: TensorLike | None = None,
        score_threshold: TensorLike | None = None,
    ) -> Detections:
        options = self._options_with(iou_threshold=iou_threshold, score_threshold=score_threshold)
        valid = self._valid_scores(boxes, scores, valid)
        found = multiclass_nms(boxes, scores, valid=valid, **options)
        return self._pass_masks_on(found, boxes, scores)

    def _check_valid(self, valid: TensorLike, boxes: TensorLike, scores: tf.Tensor) -> tf.Tensor:
        return check_score_mask(Arguments(self.name), valid, tf.convert_to_tensor(scores))

    def compute_output_shape(self, boxes_shape: Shape, scores_shape: Shape) -> Any:
        return self._output_shape(spec(boxes_shape), spec(scores_shape))
