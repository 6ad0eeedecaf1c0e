import functools
from typing import Any

import tensorflow as tf

from tf_roi_ops import _suppression
from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.valid import check_score_mask, check_valid_mask, with_rank
from tf_roi_ops._core.arguments import Arguments
from tf_roi_ops._core.keras_glue import mask_of, register, set_mask
from tf_roi_ops._core.layer import Shape, options_of, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._options import BOX_FORMAT, MulticlassNmsOptions, NmsOptions


class _Suppression(BoxLayer):
    def _options_with(self, **thresholds: TensorLike | None) -> dict[str, Any]:
        return self._options() | {k: v for k, v in thresholds.items() if v is not None}

    def _valid_scores(
        self, boxes: TensorLike, scores: tf.Tensor, valid: TensorLike | None
    ) -> TensorLike | None:
        """Joins what the call says with Keras masks. Each covers some first axes of the scores."""
        masks = [mask for mask in (self._valid(boxes), mask_of(scores)) if mask is not None]
        if not masks:
            return valid
        if valid is not None:
            masks.append(self._flags(valid, boxes, scores))
        flags = [with_rank(mask, len(scores.shape)) for mask in masks]
        return tf.broadcast_to(functools.reduce(tf.logical_and, flags), tf.shape(scores))

    @staticmethod
    def _pass_masks_on(found: Any, *inputs: TensorLike) -> Any:
        """If an input has a Keras mask, each list of the result gets one for its padding."""
        if any(mask_of(x) is not None for x in inputs):
            for column in found[:-1]:
                set_mask(column, found.indices >= 0)
        return found


@register
class NMS(_Suppression):
    """`tf_roi_ops.nms` as a layer. Call it with `boxes, scores`.

    The call also takes `classes=` and `valid=`, and thresholds in place of the layer's own.

    >>> NMS(100, iou_threshold=0.7)(tf.ones([2, 9, 4]), tf.ones([2, 9])).indices.shape
    TensorShape([2, 100])
    """

    def __init__(
        self,
        max_output_size: int,
        *,
        iou_threshold: float = NmsOptions.iou_threshold,
        score_threshold: float = NmsOptions.score_threshold,
        box_format: str = BOX_FORMAT,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape((None, self._numbers), (None,))

    def call(
        self,
        boxes: TensorLike,
        scores: tf.Tensor,
        classes: TensorLike | None = None,
        valid: TensorLike | None = None,
        iou_threshold: TensorLike | None = None,
        score_threshold: TensorLike | None = None,
    ) -> _suppression.Selection:
        options = self._options_with(iou_threshold=iou_threshold, score_threshold=score_threshold)
        valid = self._valid_scores(boxes, scores, valid)
        found = _suppression.nms(
            self._boxes(boxes), scores, classes=classes, valid=valid, **options
        )
        return self._pass_masks_on(found, boxes, scores)

    def _flags(self, valid: TensorLike, boxes: TensorLike, scores: tf.Tensor) -> tf.Tensor:
        return check_valid_mask(Arguments(self.name), valid, boxes)

    def compute_output_shape(
        self, boxes_shape: Shape, scores_shape: Shape, classes_shape: Shape | None = None
    ) -> Any:
        classes = spec(classes_shape, tf.int32)
        return self._output_shape(spec(boxes_shape), spec(scores_shape), classes)


@register
class MultiClassNMS(_Suppression):
    """`tf_roi_ops.multiclass_nms` as a layer. Call it with `boxes, scores`.

    The call also takes `valid=`, and thresholds in place of the layer's own.

    >>> MultiClassNMS(100)(tf.ones([2, 9, 4]), tf.ones([2, 9, 80])).boxes.shape
    TensorShape([2, 100, 4])
    """

    def __init__(
        self,
        max_output_size: int,
        *,
        iou_threshold: float = NmsOptions.iou_threshold,
        score_threshold: float = NmsOptions.score_threshold,
        max_per_class: int | None = None,
        method: str = MulticlassNmsOptions.method,
        sigma: float = MulticlassNmsOptions.sigma,
        box_format: str = BOX_FORMAT,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape((None, self._numbers), (None, None))

    def call(
        self,
        boxes: TensorLike,
        scores: tf.Tensor,
        valid: TensorLike | None = None,
        iou_threshold: TensorLike | None = None,
        score_threshold: TensorLike | None = None,
    ) -> _suppression.Detections:
        options = self._options_with(iou_threshold=iou_threshold, score_threshold=score_threshold)
        valid = self._valid_scores(boxes, scores, valid)
        found = _suppression.multiclass_nms(self._boxes(boxes), scores, valid=valid, **options)
        return self._pass_masks_on(found, boxes, scores)

    def _flags(self, valid: TensorLike, boxes: TensorLike, scores: tf.Tensor) -> tf.Tensor:
        return check_score_mask(Arguments(self.name), valid, tf.convert_to_tensor(scores))

    def compute_output_shape(self, boxes_shape: Shape, scores_shape: Shape) -> Any:
        return self._output_shape(spec(boxes_shape), spec(scores_shape))
