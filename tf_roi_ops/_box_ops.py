"""The ops that compare boxes with boxes."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_roi_ops import _backend
from tf_roi_ops._arguments import Arguments, TensorLike, options_from, real_type
from tf_roi_ops._options import BOX_FORMAT, BoxIou, MatchBoxes, Nms


class Matches(NamedTuple):
    indices: tf.Tensor
    iou: tf.Tensor


class Selection(NamedTuple):
    indices: tf.Tensor
    count: tf.Tensor


def box_iou(
    boxes1: TensorLike,
    boxes2: TensorLike,
    *,
    mode: str = BoxIou.mode,
    paired: bool = BoxIou.paired,
    offset: int = BoxIou.offset,
    box_format: str = BOX_FORMAT,
    name: str | None = None,
) -> tf.Tensor | tf.RaggedTensor:
    """The overlap of each box of one list with each box of another.

    Disjoint, empty and inverted boxes have an IoU of 0, and a NaN coordinate gives NaN. Every mode
    is differentiable once in both arguments, with finite gradients for all finite boxes.

    Args:
        boxes1: `[N, 4]`, `[B, N, 4]` or ragged `[B, (N), 4]`.
        boxes2: `[M, 4]`, which all images share, or `[B, M, 4]`.
        mode: `"iou"`, `"iof"` (intersection over the area of `boxes1`), `"giou"`, `"diou"` or
            `"ciou"`. `1 - box_iou(..., paired=True)` is the loss of that name.
        paired: Compares boxes of equal shape `[..., 4]` one to one, and gives `[...]`.
        offset: 1 counts both end pixels in a length.
        box_format: `"xyxy"`, `"yxyx"`, `"xywh"` or `"center_xywh"`.
        name: A name scope for the ops.

    Returns:
        `[N, M]` or `[B, N, M]`, ragged if `boxes1` is. It is float32, or float64 for float64 boxes.

    >>> box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]]).numpy().tolist()
    [[0.5, 0.0]]
    """
    check = Arguments("box_iou")
    options = options_from(BoxIou, mode=mode, paired=paired, offset=offset)
    with tf.name_scope(name or check.function):
        ragged = boxes1 if isinstance(boxes1, tf.RaggedTensor) else None
        if ragged is not None:
            boxes1 = check.ragged_values("boxes1", ragged)
            if options.paired:
                boxes2 = _values_of_equal_rows(check, ragged, boxes2)
        first, second = _corners(check, box_format, boxes1=boxes1, boxes2=boxes2)
        row_starts = None
        if ragged is not None and not options.paired:
            if second.shape.rank is None:
                raise check.error(ValueError, "boxes2", "have a known rank", "an unknown one")
            if second.shape.rank > 2:
                row_starts = tf.cast(ragged.row_starts(), tf.int64)
        overlaps = _backend.current().box_iou(first, second, row_starts, options)
        return overlaps if ragged is None else ragged.with_values(overlaps)


def match_boxes(
    boxes: TensorLike,
    targets: TensorLike,
    *,
    positive_threshold: float = MatchBoxes.positive_threshold,
    negative_threshold: float = MatchBoxes.negative_threshold,
    keep_best: bool = MatchBoxes.keep_best,
    box_format: str = BOX_FORMAT,
    name: str | None = None,
) -> Matches:
    """Assigns each box to the target that it overlaps most, without storing the IoU matrix.

    Targets of zero area match nothing, so zeros serve as padding. There is no gradient.

    Args:
        boxes: Anchors or proposals, `[N, 4]` or `[B, N, 4]`.
        targets: `[M, 4]` or `[B, M, 4]`. Either list may be shared by all images.
        positive_threshold: The least IoU of a match.
        negative_threshold: Below this IoU a box is background.
        keep_best: A box that has some target's highest IoU, if that is above 0, keeps its own best
            target whatever the thresholds.
        box_format: `"xyxy"`, `"yxyx"`, `"xywh"` or `"center_xywh"`.
        name: A name scope for the ops.

    Returns:
        `(indices, iou)`, each `[N]` or `[B, N]`. `indices` is the target (the lowest, on a tie), -1
        for background, or -2 between the thresholds. `iou` is the overlap with the best target.

    >>> anchors = [[0, 0, 10, 10], [0, 0, 10, 4], [50, 50, 60, 60]]
    >>> match_boxes(anchors, [[0, 0, 10, 9]], negative_threshold=0.3).indices.numpy().tolist()
    [0, -2, -1]
    """
    check = Arguments("match_boxes")
    options = options_from(
        MatchBoxes,
        positive_threshold=positive_threshold,
        negative_threshold=negative_threshold,
        keep_best=keep_best,
    )
    with tf.name_scope(name or check.function):
        boxes, targets = _corners(check, box_format, boxes=boxes, targets=targets)
        return Matches(*_backend.current().match_boxes(boxes, targets, options))


def nms(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    *,
    iou_threshold: float = Nms.iou_threshold,
    score_threshold: float = Nms.score_threshold,
    classes: TensorLike | None = None,
    box_format: str = BOX_FORMAT,
    name: str | None = None,
) -> Selection:
    """Greedy non-maximum suppression, with a result of fixed shape. There is no gradient.

    Args:
        boxes: `[N, 4]` or `[B, N, 4]`.
        scores: `[N]` or `[B, N]`. Higher goes first, and the lower index on a tie. NaN is dropped.
        max_output_size: The search stops when it has kept this many boxes of an image.
        iou_threshold: A box is dropped if its IoU with a kept box of its class is above this.
        score_threshold: A box is dropped unless its score is above this.
        classes: Integers shaped like `scores`. By default all boxes are of one class.
        box_format: `"xyxy"`, `"yxyx"`, `"xywh"` or `"center_xywh"`.
        name: A name scope for the ops.

    Returns:
        `(indices, count)`: the kept boxes from the best down, `[..., max_output_size]` and padded
        with -1, and how many there are, `[]` or `[B]`.

    >>> boxes = [[0, 0, 10, 10], [1, 0, 10, 10], [20, 20, 30, 30]]
    >>> nms(boxes, [0.8, 0.9, 0.1], 4).indices.numpy().tolist()
    [1, 2, -1, -1]
    """
    check = Arguments("nms")
    options = options_from(
        Nms,
        max_output_size=max_output_size,
        iou_threshold=iou_threshold,
        score_threshold=score_threshold,
    )
    with tf.name_scope(name or check.function):
        scores = check.numbers("scores", scores)
        # Integers get 64 bits, in which different ones stay different.
        score_type = tf.float64 if scores.dtype.is_integer else real_type(scores)
        scores = tf.cast(scores, score_type)
        [boxes] = _corners(check, box_format, boxes=boxes)
        classes = None if classes is None else check.indices("classes", classes)
        return Selection(*_backend.current().nms(boxes, scores, classes, options))


def _corners(check: Arguments, box_format: str, **lists: TensorLike) -> list[tf.Tensor]:
    """The lists as `xyxy`, in one type."""
    # Python numbers have no type of their own, and take that of the other list.
    real = real_type(*(boxes for boxes in lists.values() if hasattr(boxes, "dtype")))
    return [
        check.corners(name, tf.cast(check.numbers(name, boxes, real), real), box_format)
        for name, boxes in lists.items()
    ]


def _values_of_equal_rows(check: Arguments, boxes1: tf.RaggedTensor, boxes2: Any) -> tf.Tensor:
    if not isinstance(boxes2, tf.RaggedTensor):
        raise check.error(
            TypeError, "boxes2", "be ragged to pair with ragged boxes1", "dense boxes"
        )
    splits = [tf.cast(boxes.row_splits, tf.int64) for boxes in (boxes1, boxes2)]
    message = "box_iou: paired boxes must have rows of equal lengths."
    with tf.control_dependencies([tf.debugging.assert_equal(*splits, message=message)]):
        return tf.identity(check.ragged_values("boxes2", boxes2))
