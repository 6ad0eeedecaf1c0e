"""The Keras loss that is made of `box_iou`."""

from __future__ import annotations

import math
from typing import Any, Literal

import keras
import tensorflow as tf

from tf_roi_ops._boxes.formats import check_numbers, kernel_format, numbers_in, to_kernel_format
from tf_roi_ops._boxes.options import BOX_FORMATS, ROTATED_FORMATS, BoxFormat
from tf_roi_ops._boxes.ragged import values_of_equal_rows
from tf_roi_ops._boxes.valid import mask_rows, with_rank
from tf_roi_ops._core.arguments import Arguments, real_type
from tf_roi_ops._core.arithmetic import is_nan
from tf_roi_ops._core.frameworks import adapted_method
from tf_roi_ops._core.keras_glue import check_keras, register
from tf_roi_ops._core.keras_internals import mask_of, set_mask
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._core.run_time_checks import assert_values, call_with_checks
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._core.tf_internals import NoAutoGraph
from tf_roi_ops._ops.iou.api import box_iou
from tf_roi_ops._ops.iou.options import BoxIouOptions

_CHECK = Arguments("IoULoss")


class _Options(BoxIouOptions):
    """The options of `box_iou`, whose errors name the loss."""

    function = _CHECK.function


@register
class IoULoss(NoAutoGraph, keras.losses.Loss):
    """The loss `1 - box_iou(y_pred, y_true, paired=True)`, for regressing boxes.

    A target with a side of 0, or a row of -1, is padding, and adds nothing to the sum or to the
    count. A target with a NaN gives NaN. A prediction with a side of 0 or less costs more than any
    other, and is drawn to its target. It works in float32 under mixed precision.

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
        tf.errors.InvalidArgumentError: On a CPU, if a target has a negative side and a weight other
            than 0. On a GPU and under XLA, it gives NaN.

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
        _CHECK.warn_if_half("y_pred", y_pred)  # Here, as Keras casts the boxes before `call`.
        is_ragged = any(isinstance(x, tf.RaggedTensor) for x in (y_true, y_pred))
        loss = self._of_ragged if is_ragged else self._of_dense
        return call_with_checks("IoULoss", loss, y_true, y_pred, sample_weight)

    def _of_ragged(self, y_true: Any, y_pred: Any, weights: Any) -> Any:
        if not isinstance(y_true, tf.RaggedTensor):
            raise _CHECK.error(TypeError, "y_true", "be ragged to pair with ragged y_pred", "dense")
        numbers = numbers_in(self.box_format)
        losses = self._of_dense(
            _CHECK.ragged_values("y_true", y_true, numbers),
            values_of_equal_rows(_CHECK, "y_pred", y_pred, "y_true", y_true, numbers),
            None if weights is None else _weight_of_each_box(weights, y_true),
        )
        return y_true.with_values(losses) if losses.shape.rank else losses

    def _of_dense(self, y_true: Any, y_pred: Any, weights: Any) -> tf.Tensor:
        if weights is not None:
            targets, weights = (
                keras.ops.convert_to_tensor(x, self.dtype) for x in (y_true, weights)
            )
            targets, weights = self._with_weights(targets, weights)
            set_mask(targets, mask_of(y_true))
            y_true = targets
        loss = super().__call__(y_true, y_pred, weights)
        if len(loss.shape) and self.reduction not in (None, "none"):
            return keras.ops.sum(loss)  # Keras does not reduce a list of no losses.
        return loss

    def _settings(self) -> dict[str, Any]:
        return {"mode": self.mode, "box_format": self.box_format}

    @adapted_method
    def _with_weights(self, y_true: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Lines the weights up with the leading axes, and clears broken targets that have none.

        Dense heads such as FCOS give their background meaningless targets, with a weight of 0.
        """
        check_numbers(_CHECK, "y_true", y_true.shape, self.box_format)
        rank = Shapes("IoULoss").rank("y_true", y_true) - 1
        if weights.shape.rank == rank + 1 and weights.shape[-1] == 1:
            weights = tf.squeeze(weights, -1)
        given, weights = weights.shape, with_rank(weights, rank)
        lengths = [None if length == 1 else length for length in weights.shape]
        if not y_true.shape[:-1].is_compatible_with(lengths):
            rule = f"have the shape {y_true.shape[:-1].as_list()} of the boxes, or its first axes"
            raise _CHECK.error(ValueError, "sample_weight", rule, given.as_list())
        sides = _sides(self._converted(y_true), numbers_in(self.box_format))
        has_nan, is_inverted = _faults_of(y_true, sides)
        return mask_rows(~((has_nan | is_inverted) & tf.equal(weights, 0)), y_true, 0), weights

    def _converted(self, boxes: tf.Tensor) -> tf.Tensor:
        return to_kernel_format(_CHECK, "boxes", tf.cast(boxes, real_type(boxes)), self.box_format)

    @adapted_method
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
        targets, boxes = map(self._converted, (y_true, y_pred))
        sides = _sides(targets, numbers)
        has_nan, is_inverted = _faults_of(y_true, sides)
        is_broken = has_nan | is_inverted
        counts = tf.reduce_all(sides > 0, -1) | is_broken
        for mask in map(mask_of, (y_true, y_pred)):
            counts = counts if mask is None else counts & mask
        rule = f"y_true must have no negative side with box_format '{self.box_format}'"
        assert_values("IoULoss", y_true, ~(is_inverted & counts), rule)
        is_real = counts & ~is_broken
        boxes, targets = mask_rows(is_real, boxes, 0), mask_rows(is_real, targets, 0)
        box_format = kernel_format(self.box_format)
        overlaps = box_iou(boxes, targets, mode=self.mode, paired=True, box_format=box_format)
        # No overlap has a slope that leads an empty box back, so it gets an L1 loss, set above the
        # worst that a box in order can do.
        is_empty = tf.reduce_any(_sides(boxes, numbers) <= 0, -1)
        units = mask_rows(is_real, sides, 1)
        distance = tf.abs(boxes[..., :4] - targets[..., :4]) / tf.concat([units, units], -1)
        worst = 2.5 if self.mode == "ciou" else 2
        losses = tf.where(is_empty, worst + tf.reduce_mean(distance, -1), 1 - overlaps)
        invalid = tf.cast(tf.where(counts & is_broken, math.nan, 0.0), losses.dtype)
        losses = mask_rows(is_real, losses, 0) + invalid
        set_mask(losses, counts)
        return losses

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._settings()}


def _sides(boxes: tf.Tensor, numbers: int) -> tf.Tensor:
    """The width and the height, `[..., 2]`, of `xyxy` boxes or of rotated ones."""
    return boxes[..., 2:4] if numbers == 5 else boxes[..., 2:] - boxes[..., :2]


def _faults_of(y_true: tf.Tensor, sides: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Which targets have a NaN, and which a negative side.

    A row of negative numbers alone is padding, as that is what -1 becomes in any format.
    """
    is_inverted = tf.reduce_any(sides < 0, -1) & tf.reduce_any(y_true[..., :4] >= 0, -1)
    return tf.reduce_any(is_nan(y_true), -1), is_inverted


def _weight_of_each_box(weights: Any, boxes: tf.RaggedTensor) -> tf.Tensor:
    """A weight for each box, from ragged weights, one for each image, or one for all."""
    if isinstance(weights, tf.RaggedTensor):
        return values_of_equal_rows(_CHECK, "sample_weight", weights, "y_true", boxes, 1)
    of_images = tf.broadcast_to(tf.reshape(weights, [-1]), [boxes.nrows()])
    return tf.gather(of_images, boxes.value_rowids())
