"""The Keras layers that match boxes with targets."""

from __future__ import annotations

import math
from typing import Any, Literal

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
from tf_roi_ops._ops.matching.api import Matches, WeightedMatches, match_boxes, match_task_aligned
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
        return _with_masks(matches, valid) if has_mask else matches

    def compute_output_shape(self, boxes_shape: Shape, targets_shape: Shape) -> Any:
        return self._output_shape(spec(boxes_shape), spec(targets_shape))


@register
@help_from(match_task_aligned)
class MatchTaskAligned(BoxLayer):
    """`tf_roi_ops.match_task_aligned` as a layer.

    Gives each target the anchors that predict it best, as one-stage detectors do (TOOD, YOLOv8). A
    target with no area or a negative class is padding. So is one that a Keras mask on the targets
    marks, and one on the boxes leaves anchors out. There is no gradient.

    Args:
        top_k: How many anchors a target picks.
        alpha: The exponent of the score.
        beta: The exponent of the overlap.
        mode: The overlap, as for `box_iou`. The default is `"ciou"`, or `"iou"` for rotated boxes.
        min_size: A target's side that is shorter than this is widened to it, when looking for the
            points inside. A target that lies between the points then still gets anchors.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        points: `[A, 2]`, the `(x, y)` of each anchor, in the units of the boxes. A Keras input has
            a batch axis, so take them from a constant or from one image.

    Examples:
        >>> boxes, scores, points = tf.ones([2, 9, 4]), tf.ones([2, 9, 3]), tf.ones([9, 2])
        >>> targets, classes = tf.ones([2, 1, 4]), tf.constant([[0], [2]])
        >>> MatchTaskAligned()(boxes, scores, points, targets, classes).weights.shape
        TensorShape([2, 9])
    """

    def __init__(
        self,
        *,
        top_k: int = 10,
        alpha: float = 0.5,
        beta: float = 6.0,
        mode: Literal["iou", "iof", "giou", "diou", "ciou"] | None = None,
        min_size: float = 0.0,
        box_format: BoxFormat = "xyxy",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            top_k=top_k,
            alpha=alpha,
            beta=beta,
            mode=mode,
            min_size=min_size,
            box_format=box_format,
        )
        none = (0, 0, self._numbers)  # An empty batch has no loops to trace.
        self.compute_output_shape(none, (0, 0, 0), (0, 2), none, (0, 0))

    def call(
        self,
        boxes: TensorLike,
        scores: TensorLike,
        points: TensorLike,
        targets: TensorLike | tf.RaggedTensor,
        classes: TensorLike | tf.RaggedTensor,
    ) -> WeightedMatches:
        valid, real = self._valid(boxes), self._valid(targets)
        matches = match_task_aligned(
            boxes if valid is None else mask_rows(valid, boxes, math.nan),
            scores,
            points,
            targets if real is None else mask_rows(real, targets, 0),
            classes,
            **self._options(),
        )
        return matches if valid is None and real is None else _with_masks(matches, valid)

    def compute_output_shape(
        self,
        boxes_shape: Shape,
        scores_shape: Shape,
        points_shape: Shape,
        targets_shape: Shape,
        classes_shape: Shape,
    ) -> Any:
        shapes = boxes_shape, scores_shape, points_shape, targets_shape
        return self._output_shape(*map(spec, shapes), spec(classes_shape, tf.int32))


def _with_masks(matches: Any, valid: tf.Tensor | None) -> Any:
    """Gives the results a Keras mask, which tells `Take` that the background's -1 is no padding."""
    for result in matches:
        set_mask(result, tf.broadcast_to(True if valid is None else valid, tf.shape(result)))
    return matches
