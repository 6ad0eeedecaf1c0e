"""Non-maximum suppression."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roi_ops import _backend
from tf_roi_ops._boxes.formats import (
    kernel_format,
    lists_in_kernel_format,
    numbers_in,
    to_kernel_format,
)
from tf_roi_ops._boxes.valid import (
    check_one_for_each_box,
    check_score_mask,
    check_valid_mask,
    mask_rows,
    to_indices,
)
from tf_roi_ops._core.arguments import Arguments, lengths, options_from, real_type
from tf_roi_ops._core.public import TensorLike, no_autograph
from tf_roi_ops._ops.gather.api import take
from tf_roi_ops._options import BOX_FORMAT, MulticlassNmsOptions, NmsOptions


class Selection(NamedTuple):
    indices: tf.Tensor
    count: tf.Tensor


class Detections(NamedTuple):
    boxes: tf.Tensor
    scores: tf.Tensor
    classes: tf.Tensor
    indices: tf.Tensor
    count: tf.Tensor


@no_autograph
def nms(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    *,
    iou_threshold: float | tf.Tensor = NmsOptions.iou_threshold,
    score_threshold: float | tf.Tensor = NmsOptions.score_threshold,
    classes: TensorLike | None = None,
    valid: TensorLike | None = None,
    box_format: str = BOX_FORMAT,
    name: str | None = None,
) -> Selection:
    """Greedy non-maximum suppression, with a result of fixed shape. There is no gradient.

    Args:
        boxes: `[N, 4]` or `[B, N, 4]`.
        scores: `[N]` or `[B, N]`. Higher goes first, and the lower index on a tie. NaN is dropped.
        max_output_size: The search stops when it has kept this many boxes of an image.
        iou_threshold: A box is dropped if its IoU with a kept box of its class is above this.
        score_threshold: A box is dropped unless its score is above this. Either threshold may be
            a scalar tensor or variable.
        classes: Whole numbers shaped like `scores`. By default all boxes are of one class.
        valid: Bools shaped like `scores`. False marks padding, which is never kept.
        box_format: One of Keras's names, such as `"yxyx"`, or a rotated one, such as
            `"rotated_degrees_cw"`, whose boxes have 5 numbers.
        name: A name scope for the ops.

    Returns:
        `(indices, count)`: the kept boxes from the best down, `[..., max_output_size]` and padded
        with -1, and how many there are, `[]` or `[B]`.

    >>> boxes = [[0, 0, 10, 10], [1, 0, 10, 10], [20, 20, 30, 30]]
    >>> nms(boxes, [0.8, 0.9, 0.1], 4).indices.numpy().tolist()
    [1, 2, -1, -1]
    """
    check = Arguments("nms")
    fixed, at_run_time = _split(iou_threshold=iou_threshold, score_threshold=score_threshold)
    options = options_from(
        NmsOptions,
        {},
        max_output_size=max_output_size,
        box_format=kernel_format(box_format),
        **fixed,
    )
    with tf.name_scope(name or check.function):
        scores = check.numbers("scores", scores)
        # Integers get 64 bits, in which different ones stay different.
        score_type = tf.float64 if scores.dtype.is_integer else real_type(scores)
        scores = tf.cast(scores, score_type)
        [boxes] = lists_in_kernel_format(check, box_format, boxes=boxes)
        if valid is not None:
            valid = check_valid_mask(check, valid, boxes)
        if classes is not None:
            classes, valid = to_indices(check, "classes", classes, valid)
        if valid is not None:
            scores = mask_rows(
                valid, check_one_for_each_box(check, "scores", scores, valid), -math.inf
            )
        thresholds = _thresholds(check, options, at_run_time)
        return Selection(*_backend.current().nms(boxes, scores, classes, options, thresholds))


@no_autograph
def multiclass_nms(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    *,
    iou_threshold: float | tf.Tensor = NmsOptions.iou_threshold,
    score_threshold: float | tf.Tensor = NmsOptions.score_threshold,
    max_per_class: int | None = None,
    method: str = MulticlassNmsOptions.method,
    sigma: float = MulticlassNmsOptions.sigma,
    valid: TensorLike | None = None,
    box_format: str = BOX_FORMAT,
    name: str | None = None,
) -> Detections:
    """A detector's last step: suppresses each class on its own, and keeps the best of all.

    There is no gradient.

    Args:
        boxes: `[B, N, 4]`, or `[B, N, C, 4]` with a box for each class. `B` may be left out.
        scores: `[B, N, C]`. Higher goes first, then the lower box, then the lower class.
        max_output_size: The search stops when it has kept this many boxes of an image.
        iou_threshold: A kept box acts on those of its class whose IoU with it is above this.
        score_threshold: A box is kept only while its score is above this. Either threshold may be
            a scalar tensor or variable.
        max_per_class: How many boxes one class may keep.
        method: `"hard"` drops those boxes. Soft-NMS multiplies their scores: `"linear"` by
            `1 - iou`, and `"gaussian"` all by `exp(-iou**2 / sigma)`. A negative score, such as a
            logit, is divided instead, so that it falls too.
        sigma: Twice TensorFlow's `soft_nms_sigma`.
        valid: `[B, N]` or `[B, N, C]` bools. False marks padding, which is never kept.
        box_format: One of Keras's names, such as `"yxyx"`, or a rotated one, such as
            `"rotated_degrees_cw"`, whose boxes have 5 numbers.
        name: A name scope for the ops.

    Returns:
        `(boxes, scores, classes, indices, count)`, from the best down and with `max_output_size`
        rows: the boxes as they were given, their final scores, their classes, and their places
        among the N. Padding is 0 in the first two and -1 in the next two.

    >>> found = multiclass_nms([[0, 0, 10, 10], [1, 0, 10, 10]], [[0.9, 0.1], [0.8, 0.7]], 3)
    >>> found.indices.numpy().tolist(), found.classes.numpy().tolist()
    ([0, 1, -1], [0, 1, -1])
    """
    check = Arguments("multiclass_nms")
    fixed, at_run_time = _split(iou_threshold=iou_threshold, score_threshold=score_threshold)
    options = options_from(
        MulticlassNmsOptions,
        {},
        max_output_size=max_output_size,
        max_per_class=max_per_class,
        method=method,
        sigma=sigma,
        box_format=kernel_format(box_format),
        **fixed,
    )
    with tf.name_scope(name or check.function):
        real = real_type(*(x for x in (boxes, scores) if hasattr(x, "dtype")))
        given = check.boxes("boxes", boxes, real, numbers_in(box_format))
        numbers = check.numbers("scores", scores)
        # Wide integers get 64 bits, in which different ones stay different.
        exact = tf.float64 if numbers.dtype.is_integer and numbers.dtype.size > 2 else real
        scores = check.reals("scores", numbers if hasattr(scores, "dtype") else scores, exact)
        if valid is not None:
            scores = mask_rows(check_score_mask(check, valid, scores), scores, -math.inf)
        standard = to_kernel_format(check, "boxes", given, box_format)
        thresholds = _thresholds(check, options, at_run_time)
        corners = check.reals("boxes", standard, exact)
        found = Detections(*_backend.current().multiclass_nms(corners, scores, options, thresholds))
        if exact != real:
            found = found._replace(
                boxes=tf.cast(found.boxes, real), scores=tf.cast(found.scores, real)
            )
        return found if standard is given else found._replace(boxes=_as_given(given, found))


def _as_given(boxes: tf.Tensor, found: Detections) -> tf.Tensor:
    """Converting the corners back would round them."""
    boxes, rows = tf.stop_gradient(boxes), found.indices
    if boxes.shape.rank > found.boxes.shape.rank:
        *batch, count, classes, _ = lengths(boxes, boxes.shape.rank)
        boxes = tf.reshape(boxes, [*batch, count * classes, 4])
        rows = rows * classes + found.classes
    return take(boxes, rows)


def _split(**thresholds: Any) -> tuple[dict[str, Any], dict[str, tf.Tensor]]:
    """Into options and tensors."""
    tensors = {name: value for name, value in thresholds.items() if tf.is_tensor(value)}
    return {name: value for name, value in thresholds.items() if name not in tensors}, tensors


def _thresholds(
    check: Arguments, options: NmsOptions, tensors: dict[str, Any]
) -> _backend.Pair | None:
    """If one is a tensor, both become so."""
    if not tensors:
        return None
    given = vars(options) | tensors
    iou, score = (
        tf.cast(check.numbers(name, given[name], tf.float64), tf.float64)
        for name in ("iou_threshold", "score_threshold")
    )
    return iou, score
