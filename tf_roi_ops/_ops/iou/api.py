"""The public function that measures the overlap of boxes."""

from __future__ import annotations

from typing import Literal

import tensorflow as tf

from tf_roi_ops._boxes.formats import is_relative, kernel_format, lists_in_kernel_format, numbers_in
from tf_roi_ops._boxes.options import BoxFormat
from tf_roi_ops._boxes.ragged import padded_boxes, values_of_equal_rows, without_padded_columns
from tf_roi_ops._core.arguments import Arguments, checked, lengths
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.public import TensorLike, public_op
from tf_roi_ops._ops.iou import native, portable
from tf_roi_ops._ops.iou.options import BoxIouOptions


@public_op
def box_iou(
    boxes1: TensorLike | tf.RaggedTensor,
    boxes2: TensorLike | tf.RaggedTensor,
    *,
    mode: Literal["iou", "iof", "giou", "diou", "ciou"] = "iou",
    paired: bool = False,
    offset: int = 0,
    box_format: BoxFormat = "xyxy",
    name: str | None = None,
) -> tf.Tensor | tf.RaggedTensor:
    """The overlap of each box of one list with each box of another.

    Disjoint, empty and inverted boxes have an IoU of 0, and a NaN coordinate gives NaN. Every mode
    is differentiable in both arguments, with finite gradients for all finite boxes.

    Args:
        boxes1: N boxes: `[N, 4]`, or for a batch of B images `[B, N, 4]` or ragged `[B, (N), 4]`.
        boxes2: M boxes: `[M, 4]`, which all images share, `[B, M, 4]` or ragged `[B, (M), 4]`.
        mode: The measure: `"iou"`, `"iof"` (intersection over the area of `boxes1`), `"giou"`,
            `"diou"` or `"ciou"`. Rotated boxes have `"iou"`, `"iof"` and `"diou"`.
        paired: If True, compare `[..., 4]` boxes one to one, and give `[...]`. The lists broadcast
            along axes that one lacks, or has with a static length of 1.
        offset: 1 counts both end pixels in a length, as Pascal VOC does. It is 0 or 1.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[N, M]` or `[B, N, M]`, ragged where a list is. It is float32, or float64 for float64
        boxes.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if paired ragged lists have rows of different
            lengths.

    References:
        Rezatofighi et al., "Generalized Intersection over Union", 2019.
            https://arxiv.org/abs/1902.09630
        Zheng et al., "Distance-IoU Loss", 2020, for DIoU and CIoU. https://arxiv.org/abs/1911.08287

    Examples:
        >>> box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]]).numpy().tolist()
        [[0.5, 0.0]]
    """
    check = Arguments("box_iou")
    options = checked(
        BoxIouOptions, mode=mode, paired=paired, offset=offset, box_format=kernel_format(box_format)
    )
    if options.offset and is_relative(check.text("box_format", box_format)):
        rule = "be 0 with a relative box_format, as it is a pixel. Scale the boxes to pixels first"
        raise check.error(ValueError, "offset", rule, options.offset)
    numbers = numbers_in(box_format)
    ragged, columns = (x if isinstance(x, tf.RaggedTensor) else None for x in (boxes1, boxes2))
    if ragged is not None:
        boxes1 = check.ragged_values("boxes1", ragged, numbers)
        if options.paired:
            boxes2 = values_of_equal_rows(check, "boxes2", boxes2, "boxes1", ragged, numbers)
    columns = None if options.paired else columns
    if columns is not None:
        boxes2 = padded_boxes(check, "boxes2", columns, numbers)
    first, second = lists_in_kernel_format(check, box_format, boxes1=boxes1, boxes2=boxes2)
    if options.paired and ragged is None:
        first, second = _broadcast(first, second)
    row_starts = None
    if ragged is not None and not options.paired:
        if second.shape.rank is None:
            raise check.error(ValueError, "boxes2", "have a known rank", "an unknown one")
        if second.shape.rank > 2:
            row_starts = tf.cast(ragged.row_starts(), tf.int64)
    implementation = native.box_iou if use_native() else portable.box_iou
    overlaps = implementation(first, second, row_starts, options)
    if columns is not None:
        return without_padded_columns(overlaps, ragged, columns)
    return overlaps if ragged is None else ragged.with_values(overlaps)


def _broadcast(first: tf.Tensor, second: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Repeats each list along the axes that it lacks, or has with a static length of 1."""
    if (
        not (first.shape.rank and second.shape.rank)
        or first.shape.as_list() == second.shape.as_list()
    ):
        return first, second
    rank = max(first.shape.rank, second.shape.rank)
    shapes = [[1] * (rank - x.shape.rank) + lengths(x, x.shape.rank) for x in (first, second)]

    def repeated(boxes: tf.Tensor, own: list[Length], other: list[Length]) -> tf.Tensor:
        repeats = [isinstance(length, int) and length == 1 for length in own[:-1]]
        wanted = [b if repeat else a for repeat, a, b in zip(repeats, own, other, strict=False)]
        return tf.broadcast_to(boxes, [*wanted, own[-1]]) if any(repeats) else boxes

    return repeated(first, *shapes), repeated(second, *shapes[::-1])
