"""The Keras layer that measures the overlap of boxes."""

from __future__ import annotations

from typing import Any, Literal

import tensorflow as tf

from tf_roi_ops._boxes.formats import is_relative
from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.options import BoxFormat
from tf_roi_ops._boxes.valid import mask_rows
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.keras_internals import set_mask
from tf_roi_ops._core.layer import Shape, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._core.shared_help import help_from
from tf_roi_ops._ops.iou.api import box_iou


@register
@help_from(box_iou)
class BoxIoU(BoxLayer):
    """`tf_roi_ops.box_iou` as a layer.

    The overlap of each box of one list with each box of another. Disjoint, empty and inverted boxes
    have an IoU of 0, and a NaN coordinate gives NaN. Every mode is differentiable in both
    arguments, with finite gradients for all finite boxes. Boxes that a Keras mask marks as padding
    give 0.

    Args:
        mode: The measure: `"iou"`, `"iof"` (intersection over the area of `boxes1`), `"giou"`,
            `"diou"` or `"ciou"`. Rotated boxes have `"iou"`, `"iof"` and `"diou"`.
        paired: If True, compare `[..., 4]` boxes one to one, and give `[...]`. The lists broadcast
            along axes that one lacks, or has with a static length of 1.
        offset: 1 counts both end pixels in a length, as Pascal VOC does. It is 0 or 1.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Examples:
        >>> BoxIoU(mode="giou")(tf.ones([2, 3, 4]), tf.ones([5, 4])).shape
        TensorShape([2, 3, 5])
    """

    def __init__(
        self,
        *,
        mode: Literal["iou", "iof", "giou", "diou", "ciou"] = "iou",
        paired: bool = False,
        offset: int = 0,
        box_format: BoxFormat = "xyxy",
        **kwargs: Any,
    ) -> None:
        super().__init__(kwargs, mode=mode, paired=paired, offset=offset, box_format=box_format)
        self.compute_output_shape((None, self._numbers), (None, self._numbers))

    def call(self, boxes1: TensorLike, boxes2: TensorLike) -> Any:
        lists = [boxes1, boxes2]
        rows, columns = masks = list(map(self._valid, lists))
        lists = [
            x if mask is None else mask_rows(mask, x, 0)
            for x, mask in zip(lists, masks, strict=True)
        ]
        overlaps = box_iou(*lists, **self._options())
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

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> BoxIoU:
        """Migrates a stored offset on relative boxes, which 0.2.0 read as if they were pixels."""
        if config.get("offset") == 1 and is_relative(config.get("box_format", "")):
            config = config | {"box_format": config["box_format"].removeprefix("rel_")}
        return super().from_config(config)

    def compute_output_shape(self, boxes1_shape: Shape, boxes2_shape: Shape) -> Any:
        return self._output_shape(spec(boxes1_shape), spec(boxes2_shape))
