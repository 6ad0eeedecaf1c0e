from typing import Any

import tensorflow as tf

from tf_roi_ops import _box_ops, _options
from tf_roi_ops._arguments import TensorLike
from tf_roi_ops.layers._base import OpLayer, Shape, options_of, register, spec


@register
class BoxIoU(OpLayer):
    """`tf_roi_ops.box_iou` as a layer. Call it with `boxes1, boxes2`.

    >>> BoxIoU(mode="giou")(tf.ones([2, 3, 4]), tf.ones([5, 4])).shape
    TensorShape([2, 3, 5])
    """

    def __init__(
        self,
        *,
        mode: str = _options.BoxIou.mode,
        paired: bool = _options.BoxIou.paired,
        offset: int = _options.BoxIou.offset,
        box_format: str = _options.BOX_FORMAT,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape((None, 4), (None, 4))

    def call(self, boxes1: TensorLike, boxes2: TensorLike) -> Any:
        return _box_ops.box_iou(self._boxes(boxes1), self._boxes(boxes2), **self._options())

    def compute_output_shape(self, boxes1_shape: Shape, boxes2_shape: Shape) -> Any:
        return self._output_shape(spec(boxes1_shape), spec(boxes2_shape))


@register
class MatchBoxes(OpLayer):
    """`tf_roi_ops.match_boxes` as a layer. Call it with `boxes, targets`.

    >>> MatchBoxes(keep_best=True)(tf.ones([9, 4]), tf.ones([2, 5, 4])).indices.shape
    TensorShape([2, 9])
    """

    def __init__(
        self,
        *,
        positive_threshold: float = _options.MatchBoxes.positive_threshold,
        negative_threshold: float = _options.MatchBoxes.negative_threshold,
        keep_best: bool = _options.MatchBoxes.keep_best,
        box_format: str = _options.BOX_FORMAT,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape((None, 4), (None, 4))

    def call(self, boxes: TensorLike, targets: TensorLike) -> _box_ops.Matches:
        return _box_ops.match_boxes(self._boxes(boxes), self._boxes(targets), **self._options())

    def compute_output_shape(self, boxes_shape: Shape, targets_shape: Shape) -> Any:
        return self._output_shape(spec(boxes_shape), spec(targets_shape))


@register
class NMS(OpLayer):
    """`tf_roi_ops.nms` as a layer. Call it with `boxes, scores`, and optionally `classes=`.

    >>> NMS(100, iou_threshold=0.7)(tf.ones([2, 9, 4]), tf.ones([2, 9])).indices.shape
    TensorShape([2, 100])
    """

    def __init__(
        self,
        max_output_size: int,
        *,
        iou_threshold: float = _options.Nms.iou_threshold,
        score_threshold: float = _options.Nms.score_threshold,
        box_format: str = _options.BOX_FORMAT,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape((None, 4), (None,))

    def call(
        self, boxes: TensorLike, scores: TensorLike, classes: TensorLike | None = None
    ) -> _box_ops.Selection:
        return _box_ops.nms(self._boxes(boxes), scores, classes=classes, **self._options())

    def compute_output_shape(
        self, boxes_shape: Shape, scores_shape: Shape, classes_shape: Shape | None = None
    ) -> Any:
        classes = spec(classes_shape, tf.int32)
        return self._output_shape(spec(boxes_shape), spec(scores_shape), classes)
