"""The ops that compare boxes with boxes."""

from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops import _backend
from tf_roi_ops._boxes.formats import is_relative, kernel_format, lists_in_kernel_format, numbers_in
from tf_roi_ops._boxes.ragged import padded_boxes, values_of_equal_rows, without_padded_columns
from tf_roi_ops._boxes.valid import check_valid_mask, mask_rows
from tf_roi_ops._core.arguments import Arguments, options_from
from tf_roi_ops._core.public import TensorLike, no_autograph
from tf_roi_ops._options import BOX_FORMAT, BoxIouOptions, MatchBoxesOptions


class Matches(NamedTuple):
    indices: tf.Tensor
    iou: tf.Tensor


@no_autograph
def box_iou(
    boxes1: TensorLike,
    boxes2: TensorLike,
    *,
    mode: str = BoxIouOptions.mode,
    paired: bool = BoxIouOptions.paired,
    offset: int = BoxIouOptions.offset,
    box_format: str = BOX_FORMAT,
    name: str | None = None,
) -> tf.Tensor | tf.RaggedTensor:
    """The overlap of each box of one list with each box of another.

    Disjoint, empty and inverted boxes have an IoU of 0, and a NaN coordinate gives NaN. Every mode
    is differentiable once in both arguments, with finite gradients for all finite boxes.

    Args:
        boxes1: `[N, 4]`, `[B, N, 4]` or ragged `[B, (N), 4]`.
        boxes2: `[M, 4]`, which all images share, `[B, M, 4]` or ragged `[B, (M), 4]`.
        mode: `"iou"`, `"iof"` (intersection over the area of `boxes1`), `"giou"`, `"diou"` or
            `"ciou"`. `1 - box_iou(..., paired=True)` is the loss of that name.
        paired: Compares boxes of equal shape `[..., 4]` one to one, and gives `[...]`.
        offset: 1 counts both end pixels in a length, for boxes in pixels.
        box_format: One of Keras's names, such as `"yxyx"`, or a rotated one, such as
            `"rotated_degrees_cw"`, whose boxes have 5 numbers.
        name: A name scope for the ops.

    Returns:
        `[N, M]` or `[B, N, M]`, ragged where a list is. It is float32, or float64 for float64
        boxes.

    >>> box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]]).numpy().tolist()
    [[0.5, 0.0]]
    """
    check = Arguments("box_iou")
    options = options_from(
        BoxIouOptions,
        {},
        mode=mode,
        paired=paired,
        offset=offset,
        box_format=kernel_format(box_format),
    )
    if options.offset and is_relative(check.text("box_format", box_format)):
        rule = "be 0 with a relative box_format, as it is a pixel. Scale the boxes to pixels first"
        raise check.error(ValueError, "offset", rule, options.offset)
    numbers = numbers_in(box_format)
    with tf.name_scope(name or check.function):
        ragged, columns = (x if isinstance(x, tf.RaggedTensor) else None for x in (boxes1, boxes2))
        if ragged is not None:
            boxes1 = check.ragged_values("boxes1", ragged, numbers)
            if options.paired:
                boxes2 = values_of_equal_rows(check, "boxes2", boxes2, "boxes1", ragged, numbers)
        columns = None if options.paired else columns
        if columns is not None:
            boxes2 = padded_boxes(check, "boxes2", columns, numbers)
        first, second = lists_in_kernel_format(check, box_format, boxes1=boxes1, boxes2=boxes2)
        row_starts = None
        if ragged is not None and not options.paired:
            if second.shape.rank is None:
                raise check.error(ValueError, "boxes2", "have a known rank", "an unknown one")
            if second.shape.rank > 2:
                row_starts = tf.cast(ragged.row_starts(), tf.int64)
        overlaps = _backend.current().box_iou(first, second, row_starts, options)
        if columns is not None:
            return without_padded_columns(overlaps, ragged, columns)
        return overlaps if ragged is None else ragged.with_values(overlaps)


@no_autograph
def match_boxes(
    boxes: TensorLike,
    targets: TensorLike,
    *,
    positive_threshold: float = MatchBoxesOptions.positive_threshold,
    negative_threshold: float | None = None,
    keep_best: bool = MatchBoxesOptions.keep_best,
    valid: TensorLike | None = None,
    box_format: str = BOX_FORMAT,
    name: str | None = None,
) -> Matches:
    """Assigns each box to the target that it overlaps most, without storing the IoU matrix.

    Targets of zero area match nothing, so zeros serve as padding. There is no gradient.

    Args:
        boxes: Anchors or proposals, `[N, 4]` or `[B, N, 4]`.
        targets: `[M, 4]`, `[B, M, 4]` or ragged `[B, (M), 4]`. Either list may be shared.
        positive_threshold: The least IoU of a match.
        negative_threshold: Below this IoU a box is background. By default it is 0.5, or
            `positive_threshold` if that is less.
        keep_best: A box that has some target's highest IoU, if that is above 0, keeps its own best
            target whatever the thresholds.
        valid: Bools with the leading shape of `boxes`. False marks padding, which gets -2.
        box_format: One of Keras's names, such as `"yxyx"`, or a rotated one, such as
            `"rotated_degrees_cw"`, whose boxes have 5 numbers.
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
        MatchBoxesOptions,
        {},
        positive_threshold=positive_threshold,
        negative_threshold=negative_threshold,
        keep_best=keep_best,
        box_format=kernel_format(box_format),
    )
    with tf.name_scope(name or check.function):
        if isinstance(targets, tf.RaggedTensor):
            targets = padded_boxes(check, "targets", targets, numbers_in(box_format))
        boxes, targets = lists_in_kernel_format(check, box_format, boxes=boxes, targets=targets)
        if valid is None:
            return Matches(*_backend.current().match_boxes(boxes, targets, options))
        valid = check_valid_mask(check, valid, boxes)
        indices, iou = _backend.current().match_boxes(mask_rows(valid, boxes, 0), targets, options)
        return Matches(tf.where(valid, indices, -2), iou)
