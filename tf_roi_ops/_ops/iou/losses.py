"""The Keras loss that is made of `box_iou`."""

from __future__ import annotations

from typing import Any, Literal

import keras
import tensorflow as tf

from tf_roi_ops._boxes.formats import check_numbers, kernel_format, numbers_in, to_kernel_format
from tf_roi_ops._boxes.options import BOX_FORMATS, ROTATED_FORMATS, BoxFormat
from tf_roi_ops._boxes.ragged import values_of_equal_rows
from tf_roi_ops._boxes.valid import mask_rows
from tf_roi_ops._core.arguments import Arguments, real_type
from tf_roi_ops._core.keras_glue import check_keras, mask_of, register, set_mask, warn_if_half
from tf_roi_ops._core.public import NoAutoGraph, TensorLike
from tf_roi_ops._ops.iou.api import box_iou
from tf_roi_ops._ops.iou.options import BoxIouOptions

_CHECK = Arguments("IoULoss")


class _Options(BoxIouOptions):
    """The options of `box_iou`, whose errors name the loss."""

    function = _CHECK.function


@register
class IoULoss(NoAutoGraph, keras.losses.Loss):
    """The loss `1 - box_iou(y_pred, y_true, paired=True)`, for regressing boxes.

    A target with no area is padding, and adds nothing to the sum or to the count. A prediction with
    a side of 0 or less costs more than any other, and is drawn to its target. It works in float32
    under mixed precision.

    Args:
        mode: The measure of overlap, as in `box_iou`. By default it is `"giou"`, or `"diou"` for
            rotated boxes.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        **kwargs: For `keras.losses.Loss`, such as `reduction`.

    Call arguments:
        y_true: The target boxes, `[..., 4]`, or ragged `[B, (N), 4]`.
        y_pred: The predicted boxes, of the same shape. Ragged rows must have equal lengths.
        sample_weight: A factor for each box, for each image, or for all.

    Call returns:
        The mean over the boxes that are not padding, unless `reduction` says otherwise.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.

    References:
        Rezatofighi et al., "Generalized Intersection over Union", 2019.
            https://arxiv.org/abs/1902.09630
        Zheng et al., "Distance-IoU Loss", 2020, for DIoU and CIoU. https://arxiv.org/abs/1911.08287

    Examples:
        >>> loss = IoULoss("iou")([[0, 0, 2, 2], [0, 0, 0, 0]], [[0, 0, 2, 1], [5, 5, 9, 9]])
        >>> round(float(loss), 6)
        0.5
    """

    def __init__(
        self,
        mode: Literal["iou", "iof", "giou", "diou", "ciou"] | None = None,
        box_format: BoxFormat = "xyxy",
        **kwargs: Any,
    ) -> None:
        check_keras("IoULoss")
        super().__init__(**kwargs)
        self.box_format = _CHECK.choice("box_format", box_format, BOX_FORMATS)
        if mode is None:
            mode = "diou" if box_format in ROTATED_FORMATS else "giou"
        self.mode = _Options(mode=mode, box_format=kernel_format(box_format)).mode

    def __call__(self, y_true: TensorLike, y_pred: TensorLike, sample_weight: Any = None) -> Any:
        warn_if_half("IoULoss", "boxes", y_pred)  # Here, as Keras casts them before `call`.
        if not any(isinstance(x, tf.RaggedTensor) for x in (y_true, y_pred)):
            return super().__call__(y_true, y_pred, sample_weight)
        if not isinstance(y_true, tf.RaggedTensor):
            raise _CHECK.error(TypeError, "y_true", "be ragged to pair with ragged y_pred", "dense")
        numbers = numbers_in(self.box_format)
        losses = super().__call__(
            _CHECK.ragged_values("y_true", y_true, numbers),
            values_of_equal_rows(_CHECK, "y_pred", y_pred, "y_true", y_true, numbers),
            None if sample_weight is None else _weight_of_each_box(sample_weight, y_true),
        )
        return y_true.with_values(losses) if losses.shape.rank else losses

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        y_true, y_pred = map(tf.convert_to_tensor, (y_true, y_pred))
        numbers = numbers_in(self.box_format)
        for name, boxes in [("y_true", y_true), ("y_pred", y_pred)]:
            check_numbers(_CHECK, name, boxes.shape, self.box_format)
            if not (
                boxes.shape[-1:].is_compatible_with([numbers])
                and boxes.shape.is_compatible_with(y_true.shape)
            ):
                rule = f"have the shape [..., {numbers}] of the other boxes"
                raise _CHECK.error(ValueError, name, rule, boxes.shape)
        targets, boxes = (
            to_kernel_format(_CHECK, "boxes", tf.cast(x, real_type(x)), self.box_format)
            for x in (y_true, y_pred)
        )
        is_real = tf.reduce_all(_sides(targets, numbers) > 0, -1)
        for mask in map(mask_of, (y_true, y_pred)):
            is_real = is_real if mask is None else is_real & mask
        boxes, targets = mask_rows(is_real, boxes, 0), mask_rows(is_real, targets, 0)
        box_format = kernel_format(self.box_format)
        overlaps = box_iou(boxes, targets, mode=self.mode, paired=True, box_format=box_format)
        # No overlap has a slope that leads an empty box back, so it gets an L1 loss, set above the
        # worst that a box in order can do.
        is_empty = tf.reduce_any(_sides(boxes, numbers) <= 0, -1)
        units = mask_rows(is_real, _sides(targets, numbers), 1)
        distance = tf.abs(boxes[..., :4] - targets[..., :4]) / tf.concat([units, units], -1)
        worst = 2.5 if self.mode == "ciou" else 2
        losses = tf.where(is_empty, worst + tf.reduce_mean(distance, -1), 1 - overlaps)
        losses = mask_rows(is_real, losses, 0)
        set_mask(losses, is_real)
        return losses

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode, "box_format": self.box_format}


def _sides(boxes: tf.Tensor, numbers: int) -> tf.Tensor:
    """The width and the height, `[..., 2]`, of `xyxy` boxes or of rotated ones."""
    return boxes[..., 2:4] if numbers == 5 else boxes[..., 2:] - boxes[..., :2]


def _weight_of_each_box(weights: Any, boxes: tf.RaggedTensor) -> tf.Tensor:
    """A weight for each box, from ragged weights, one for each image, or one for all."""
    if isinstance(weights, tf.RaggedTensor):
        return values_of_equal_rows(_CHECK, "sample_weight", weights, "y_true", boxes, 1)
    of_images = tf.broadcast_to(tf.reshape(weights, [-1]), [boxes.nrows()])
    return tf.gather(of_images, boxes.value_rowids())
