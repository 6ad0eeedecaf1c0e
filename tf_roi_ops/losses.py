"""Keras losses."""

from typing import Any

import keras
import tensorflow as tf

from tf_roi_ops import _box_formats, _options
from tf_roi_ops._arguments import Arguments, TensorLike, real_type
from tf_roi_ops._box_ops import box_iou
from tf_roi_ops._keras import check_keras, mask_of, register, set_mask
from tf_roi_ops._padding import keep

__all__ = ["IoULoss"]

_CHECK = Arguments("IoULoss")


@register
class IoULoss(keras.losses.Loss):
    """`1 - box_iou(y_pred, y_true, paired=True)`, for boxes `[..., 4]`.

    A target with no area is padding, and adds nothing to the sum or to the count. Each predicted
    box has its corners put in order first, or the signs taken off its sides, so an inverted one
    still learns. It works in float32 under mixed precision.

    Args:
        mode: As in `box_iou`. Rotated boxes have no `"giou"`, so choose `"diou"` or `"iou"`.
        box_format: As in `box_iou`.
        **kwargs: For `keras.losses.Loss`, such as `reduction`.

    >>> loss = IoULoss("iou")([[0, 0, 2, 2], [0, 0, 0, 0]], [[0, 0, 2, 1], [5, 5, 9, 9]])
    >>> round(float(loss), 6)
    0.5
    """

    def __init__(
        self, mode: str = "giou", box_format: str = _options.BOX_FORMAT, **kwargs: Any
    ) -> None:
        check_keras("IoULoss")
        super().__init__(**kwargs)
        self.box_format = _CHECK.choice("box_format", box_format, _box_formats.BOX_FORMATS)
        self.mode = _options.BoxIou(
            mode=mode, box_format=_box_formats.for_back_end(box_format)
        ).mode

    def call(self, y_true: TensorLike, y_pred: TensorLike) -> tf.Tensor:
        y_true, y_pred = map(tf.convert_to_tensor, (y_true, y_pred))
        numbers = _box_formats.numbers_in(self.box_format)
        for name, boxes in [("y_true", y_true), ("y_pred", y_pred)]:
            _box_formats.check_numbers(_CHECK, name, boxes.shape, self.box_format)
            if not (
                boxes.shape[-1:].is_compatible_with([numbers])
                and boxes.shape.is_compatible_with(y_true.shape)
            ):
                rule = f"have the shape [..., {numbers}] of the other boxes"
                raise _CHECK.error(ValueError, name, rule, boxes.shape)
        targets, boxes = (
            _box_formats.standard(_CHECK, "boxes", tf.cast(x, real_type(x)), self.box_format)
            for x in (y_true, y_pred)
        )
        is_real = tf.reduce_all(targets[..., 2:4] > (targets[..., :2] if numbers == 4 else 0), -1)
        for mask in map(mask_of, (y_true, y_pred)):
            is_real = is_real if mask is None else is_real & mask
        overlaps = box_iou(
            _in_order(keep(is_real, boxes, 0), numbers),
            keep(is_real, targets, 0),
            mode=self.mode,
            paired=True,
            box_format=_box_formats.for_back_end(self.box_format),
        )
        losses = keep(is_real, 1 - overlaps, 0)
        set_mask(losses, is_real)
        return losses

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode, "box_format": self.box_format}


def _in_order(boxes: tf.Tensor, numbers: int) -> tf.Tensor:
    if numbers == 5:
        centre, sides, angle = tf.split(boxes, [2, 2, 1], -1)
        return tf.concat([centre, tf.abs(sides), angle], -1)
    near, far = tf.split(boxes, 2, -1)
    return tf.concat([tf.where(near > far, far, near), tf.where(near > far, near, far)], -1)
