"""The public functions of non-maximum suppression."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import tensorflow as tf

from tf_roi_ops._boxes.formats import (
    kernel_format,
    lists_in_kernel_format,
    numbers_in,
    to_kernel_format,
)
from tf_roi_ops._boxes.options import BoxFormat
from tf_roi_ops._boxes.valid import (
    check_one_for_each_box,
    check_score_mask,
    check_valid_mask,
    mask_rows,
    to_indices,
)
from tf_roi_ops._core.arguments import Arguments, checked, lengths, real_type
from tf_roi_ops._core.arithmetic import is_nan
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.public import TensorLike, public_op
from tf_roi_ops._core.run_time_checks import require_values
from tf_roi_ops._ops.gather.api import take
from tf_roi_ops._ops.nms import native, portable
from tf_roi_ops._ops.nms.options import MulticlassNmsOptions, NmsOptions, Thresholds


class Selection(NamedTuple):
    """The result of `nms`.

    Attributes:
        indices: int32 `[..., max_output_size]`: the kept boxes from the best down, padded with -1.
            `take` gathers their rows.
        count: int32 `[]` or `[B]`, how many boxes were kept.
    """

    indices: tf.Tensor
    count: tf.Tensor


class Detections(NamedTuple):
    """The result of `multiclass_nms`, with K rows for each image from the best down.

    Attributes:
        boxes: `[..., K, 4]`, in the format that they were given in, and padded with 0.
        scores: `[..., K]`, the final scores, which Soft-NMS may have lowered. Padding is 0.
        classes: int32 `[..., K]`, padded with -1.
        indices: int32 `[..., K]`, each box's place among the N that were given, padded with -1.
        count: int32 `[]` or `[B]`, how many rows are not padding.
    """

    boxes: tf.Tensor
    scores: tf.Tensor
    classes: tf.Tensor
    indices: tf.Tensor
    count: tf.Tensor


@public_op
def nms(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    *,
    iou_threshold: float | tf.Tensor = 0.5,
    score_threshold: float | tf.Tensor = -math.inf,
    classes: TensorLike | None = None,
    valid: TensorLike | None = None,
    box_format: BoxFormat = "xyxy",
    name: str | None = None,
) -> Selection:
    """Greedy non-maximum suppression, with a result of fixed shape.

    There is no gradient.

    Args:
        boxes: N boxes: `[N, 4]`, or `[B, N, 4]` for a batch of B images.
        scores: `[N]` or `[B, N]`. Higher goes first, and the lower index on a tie. NaN is dropped.
        max_output_size: K, the length of the result. The search stops when it has kept this many
            boxes of an image.
        iou_threshold: A box is dropped if its IoU with a kept box of its class is above this. It
            may be a scalar tensor or variable.
        score_threshold: A box is dropped unless its score is above this. It may be a scalar tensor
            or variable.
        classes: Whole numbers shaped like `scores`. By default all boxes are of one class.
        valid: Bools shaped like `scores`. False marks padding, which is never kept.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `Selection(indices, count)`: the kept boxes from the best down, `[..., K]` and padded with
        -1, and how many there are.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if a threshold that is a tensor is out of range,
            or a class is not a whole number.

    References:
        Girshick et al., "Rich feature hierarchies for accurate object detection and semantic
            segmentation", 2014. https://arxiv.org/abs/1311.2524

    Examples:
        >>> boxes = [[0, 0, 10, 10], [1, 0, 10, 10], [20, 20, 30, 30]]
        >>> nms(boxes, [0.8, 0.9, 0.1], 4).indices.numpy().tolist()
        [1, 2, -1, -1]
    """
    check = Arguments("nms")
    options = checked(
        NmsOptions,
        max_output_size=max_output_size,
        iou_threshold=_fixed_or(0.5, iou_threshold),
        score_threshold=_fixed_or(-math.inf, score_threshold),
        box_format=kernel_format(box_format),
    )
    # Python floats and all integers get 64 bits, in which different ones stay different.
    scores = check.numbers("scores", scores, tf.float64)
    score_type = tf.float64 if scores.dtype.is_integer else real_type(scores)
    scores = tf.cast(scores, score_type)
    [boxes] = lists_in_kernel_format(check, box_format, boxes=boxes)
    if valid is not None:
        valid = check_valid_mask(check, valid, boxes)
    if classes is not None:
        classes = to_indices(check, "classes", classes, valid)
    if valid is not None:
        scores = mask_rows(valid, check_one_for_each_box(check, "scores", scores, valid), -math.inf)
    thresholds = _thresholds(check, iou_threshold, score_threshold)
    implementation = native.nms if use_native() else portable.nms
    return Selection(*implementation(boxes, scores, classes, options, thresholds))


@public_op
def multiclass_nms(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    *,
    iou_threshold: float | tf.Tensor = 0.5,
    score_threshold: float | tf.Tensor = -math.inf,
    max_per_class: int | None = None,
    method: Literal["hard", "linear", "gaussian"] = "hard",
    sigma: float = 0.5,
    class_agnostic: bool = False,
    valid: TensorLike | None = None,
    box_format: BoxFormat = "xyxy",
    name: str | None = None,
) -> Detections:
    """A detector's last step: suppresses each class on its own, and keeps the best of all.

    There is no gradient.

    Args:
        boxes: N boxes for each of B images: `[B, N, 4]`, or `[B, N, C, 4]` with a box for each of C
            classes. `B` may be left out.
        scores: `[B, N, C]`. Higher goes first, then the lower box, then the lower class.
        max_output_size: K, the length of the result. The search stops when it has kept this many
            boxes of an image.
        iou_threshold: A kept box acts on those of its class whose IoU with it is above this. It may
            be a scalar tensor or variable.
        score_threshold: A box is kept only while its score is above this. It may be a scalar tensor
            or variable.
        max_per_class: How many boxes one class may keep. By default there is no limit.
        method: `"hard"` drops the boxes that a kept one overlaps. Soft-NMS multiplies their scores:
            `"linear"` by `1 - iou`, and `"gaussian"` all of them by `exp(-iou**2 / sigma)`. A
            negative score, such as a logit, is divided instead, so that it falls too.
        sigma: The width of the Gaussian, which is twice TensorFlow's `soft_nms_sigma`.
        class_agnostic: If True, each box enters once, with its best class (the lowest, on a tie),
            and boxes of all classes suppress one another. It excludes `max_per_class`.
        valid: `[B, N]` or `[B, N, C]` bools. False marks padding, which is never kept.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `Detections(boxes, scores, classes, indices, count)`, with K rows from the best down.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if a threshold that is a tensor is out of range.

    References:
        Girshick et al., "Rich feature hierarchies for accurate object detection and semantic
            segmentation", 2014. https://arxiv.org/abs/1311.2524
        Bodla et al., "Soft-NMS", 2017. https://arxiv.org/abs/1704.04503

    Examples:
        >>> found = multiclass_nms([[0, 0, 10, 10], [1, 0, 10, 10]], [[0.9, 0.1], [0.8, 0.7]], 3)
        >>> found.indices.numpy().tolist(), found.classes.numpy().tolist()
        ([0, 1, -1], [0, 1, -1])
    """
    check = Arguments("multiclass_nms")
    options = checked(
        MulticlassNmsOptions,
        max_output_size=max_output_size,
        iou_threshold=_fixed_or(0.5, iou_threshold),
        score_threshold=_fixed_or(-math.inf, score_threshold),
        max_per_class=max_per_class,
        method=method,
        sigma=sigma,
        class_agnostic=class_agnostic,
        box_format=kernel_format(box_format),
    )
    real = real_type(*(x for x in (boxes, scores) if hasattr(x, "dtype")))
    given = check.boxes("boxes", boxes, real, numbers_in(box_format))
    numbers = check.numbers("scores", scores)
    # Wide integers get 64 bits, in which different ones stay different.
    exact = tf.float64 if numbers.dtype.is_integer and numbers.dtype.size > 2 else real
    scores = check.reals("scores", numbers if hasattr(scores, "dtype") else scores, exact)
    if valid is not None:
        scores = mask_rows(check_score_mask(check, valid, scores), scores, -math.inf)
    converted = to_kernel_format(check, "boxes", given, box_format)
    thresholds = _thresholds(check, iou_threshold, score_threshold)
    corners = check.reals("boxes", converted, exact)
    implementation = native.multiclass_nms if use_native() else portable.multiclass_nms
    found = Detections(*implementation(corners, scores, options, thresholds))
    if exact != real:
        found = found._replace(boxes=tf.cast(found.boxes, real), scores=tf.cast(found.scores, real))
    return found if converted is given else found._replace(boxes=_as_given(given, found))


def _as_given(boxes: tf.Tensor, found: Detections) -> tf.Tensor:
    """The kept boxes in the user's format. Converting them back from `xyxy` would round them."""
    boxes, rows = tf.stop_gradient(boxes), found.indices
    if boxes.shape.rank > found.boxes.shape.rank:
        *batch, count, classes, numbers = lengths(boxes, boxes.shape.rank)
        boxes = tf.reshape(boxes, [*batch, count * classes, numbers])
        rows = rows * classes + found.classes
    return take(boxes, rows)


def _fixed_or(default: float, threshold: float | tf.Tensor) -> float:
    """A threshold as an option. One that is a tensor is an input of the op instead."""
    return default if tf.is_tensor(threshold) else threshold


def _thresholds(check: Arguments, iou_threshold: Any, score_threshold: Any) -> Thresholds:
    """Both thresholds as tensors if either was given as one, and otherwise None."""
    if not (tf.is_tensor(iou_threshold) or tf.is_tensor(score_threshold)):
        return None
    iou = check.reals("iou_threshold", iou_threshold, tf.float64)
    score = check.reals("score_threshold", score_threshold, tf.float64)
    if tf.is_tensor(iou_threshold):
        rule = "iou_threshold must be a number from 0 to 1"
        require_values(check.function, iou, (iou >= 0) & (iou <= 1), rule)
    if tf.is_tensor(score_threshold):
        require_values(check.function, score, ~is_nan(score), "score_threshold must be a number")
    return iou, score
