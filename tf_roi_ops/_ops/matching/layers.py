"""The Keras layer that matches boxes with targets."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.options import BoxFormat
from tf_roi_ops._boxes.valid import mask_rows
from tf_roi_ops._core.arguments import checked
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.keras_internals import mask_of, set_mask
from tf_roi_ops._core.layer import Shape, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._core.shared_help import help_from
from tf_roi_ops._ops.matching.api import Matches, match_boxes
from tf_roi_ops._ops.matching.options import MatchBoxesOptions


@register
@help_from(match_boxes)
class MatchBoxes(BoxLayer):
    """`tf_roi_ops.match_boxes` as a layer.

    Assigns each box to the target that it overlaps most, without storing the IoU matrix. Targets of
    zero area match nothing, so zeros serve as padding. There is no gradient. A Keras mask on the
    targets marks padding too.

    Args:
        positive_threshold: The least IoU of a match.
        negative_threshold: Below this IoU a box is background. By default it is 0.5, or
            `positive_threshold` if that is less.
        keep_best: If True, a box that has some target's highest IoU, if that is above 0, keeps its
            own best target whatever the thresholds. torchvision calls this
            `allow_low_quality_matches`.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        valid: Bools with the leading shape of `boxes`. False marks padding, which gets -2. So does
            a Keras mask on the boxes.

    Examples:
        >>> MatchBoxes(keep_best=True)(tf.ones([9, 4]), tf.ones([2, 5, 4])).indices.shape
        TensorShape([2, 9])
    """

    def __init__(
        self,
        *,
        positive_threshold: float = 0.5,
        negative_threshold: float | None = None,
        keep_best: bool = False,
        box_format: BoxFormat = "xyxy",
        **kwargs: Any,
    ) -> None:
        if negative_threshold is None:
            defaults = checked(MatchBoxesOptions, positive_threshold=positive_threshold)
            negative_threshold = defaults.negative_threshold
        super().__init__(
            kwargs,
            positive_threshold=positive_threshold,
            negative_threshold=negative_threshold,
            keep_best=keep_best,
            box_format=box_format,
        )
        self.compute_output_shape((None, self._numbers), (None, self._numbers))

    def call(
        self, boxes: TensorLike, targets: TensorLike, valid: TensorLike | None = None
    ) -> Matches:
        has_mask = mask_of(boxes) is not None or mask_of(targets) is not None
        if mask_of(targets) is not None:
            targets = mask_rows(self._valid(targets), targets, 0)
        valid = self._valid(boxes, valid)
        matches = match_boxes(boxes, targets, valid=valid, **self._options())
        if has_mask:  # It tells `Take` that the background's -1 is no padding.
            for result in matches:
                set_mask(
                    result, tf.broadcast_to(True if valid is None else valid, tf.shape(result))
                )
        return matches

    def compute_output_shape(self, boxes_shape: Shape, targets_shape: Shape) -> Any:
        return self._output_shape(spec(boxes_shape), spec(targets_shape))
