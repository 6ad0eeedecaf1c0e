"""The ops that compare boxes with boxes."""

from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops import _backend
from tf_roi_ops._boxes.formats import kernel_format, lists_in_kernel_format, numbers_in
from tf_roi_ops._boxes.ragged import padded_boxes
from tf_roi_ops._boxes.valid import check_valid_mask, mask_rows
from tf_roi_ops._core.arguments import Arguments, options_from
from tf_roi_ops._core.public import TensorLike, no_autograph
from tf_roi_ops._options import BOX_FORMAT, MatchBoxesOptions


class Matches(NamedTuple):
    indices: tf.Tensor
    iou: tf.Tensor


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
