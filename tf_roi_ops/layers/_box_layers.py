from typing import Any

import tensorflow as tf

from tf_roi_ops import _box_ops
from tf_roi_ops._boxes.formats import is_relative
from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.valid import mask_rows
from tf_roi_ops._core.arguments import options_from
from tf_roi_ops._core.keras_glue import mask_of, register, set_mask
from tf_roi_ops._core.layer import Shape, options_of, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._options import BOX_FORMAT, BoxIouOptions, MatchBoxesOptions


@register
class BoxIoU(BoxLayer):
    """`tf_roi_ops.box_iou` as a layer. Call it with `boxes1, boxes2`.

    >>> BoxIoU(mode="giou")(tf.ones([2, 3, 4]), tf.ones([5, 4])).shape
    TensorShape([2, 3, 5])
    """

    def __init__(
        self,
        *,
        mode: str = BoxIouOptions.mode,
        paired: bool = BoxIouOptions.paired,
        offset: int = BoxIouOptions.offset,
        box_format: str = BOX_FORMAT,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape((None, self._numbers), (None, self._numbers))

    def call(self, boxes1: TensorLike, boxes2: TensorLike) -> Any:
        lists = [self._boxes(boxes1), self._boxes(boxes2)]
        rows, columns = masks = list(map(self._valid, lists))
        lists = [
            x if mask is None else mask_rows(mask, x, 0)
            for x, mask in zip(lists, masks, strict=True)
        ]
        overlaps = _box_ops.box_iou(*lists, **self._options())
        if isinstance(overlaps, tf.RaggedTensor) or (rows is None and columns is None):
            return overlaps
        real = tf.ones_like(overlaps, tf.bool)
        for mask, axis in [(rows, -1), (columns, -2)]:
            if mask is not None:
                real &= mask if self.paired else tf.expand_dims(mask, axis)
        overlaps = mask_rows(real, overlaps, 0)
        if self.paired or rows is not None:
            set_mask(overlaps, real if self.paired else tf.broadcast_to(rows, tf.shape(real)[:-1]))
        return overlaps

    def _options_for_shapes(self) -> dict[str, Any]:
        return {"offset": 0} if self.offset == 1 and is_relative(self.box_format) else {}

    def compute_output_shape(self, boxes1_shape: Shape, boxes2_shape: Shape) -> Any:
        return self._output_shape(spec(boxes1_shape), spec(boxes2_shape))


@register
class MatchBoxes(BoxLayer):
    """`tf_roi_ops.match_boxes` as a layer. Call it with `boxes, targets`.

    >>> MatchBoxes(keep_best=True)(tf.ones([9, 4]), tf.ones([2, 5, 4])).indices.shape
    TensorShape([2, 9])
    """

    def __init__(
        self,
        *,
        positive_threshold: float = MatchBoxesOptions.positive_threshold,
        negative_threshold: float | None = None,
        keep_best: bool = MatchBoxesOptions.keep_best,
        box_format: str = BOX_FORMAT,
        **kwargs: Any,
    ) -> None:
        if negative_threshold is None:
            negative_threshold = options_from(
                MatchBoxesOptions, {}, positive_threshold=positive_threshold
            ).negative_threshold
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape((None, self._numbers), (None, self._numbers))

    def call(
        self, boxes: TensorLike, targets: TensorLike, valid: TensorLike | None = None
    ) -> _box_ops.Matches:
        has_mask = mask_of(boxes) is not None or mask_of(targets) is not None
        if mask_of(targets) is not None:
            targets = mask_rows(self._valid(targets), targets, 0)
        valid = self._valid(boxes, valid)
        matches = _box_ops.match_boxes(
            self._boxes(boxes), self._boxes(targets), valid=valid, **self._options()
        )
        if has_mask:  # It tells `Take` that the background's -1 is no padding.
            for result in matches:
                set_mask(
                    result, tf.broadcast_to(True if valid is None else valid, tf.shape(result))
                )
        return matches

    def compute_output_shape(self, boxes_shape: Shape, targets_shape: Shape) -> Any:
        return self._output_shape(spec(boxes_shape), spec(targets_shape))
