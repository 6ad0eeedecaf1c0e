"""`box_iou` from built-in ops. This lays the pairs out, and _boxes/overlap/ compares them."""

import math
from collections.abc import Callable

import tensorflow as tf

from tf_roi_ops._boxes.overlap import overlap_of, read_boxes
from tf_roi_ops._boxes.ragged import segment_ids
from tf_roi_ops._core.arithmetic import constant
from tf_roi_ops._core.gradients import (
    gather_rows,
    is_wanted,
    type_of_sums,
    with_gradient,
)
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._ops.iou.options import BoxIouOptions


def box_iou(
    boxes1: tf.Tensor, boxes2: tf.Tensor, row_starts: tf.Tensor | None, options: BoxIouOptions
) -> tf.Tensor:
    lists, shaped = _lay_out(boxes1, boxes2, row_starts, options)
    overlaps = shaped(_compare(lists, options))
    if overlaps.shape.num_elements() != 0:
        return overlaps
    # TensorFlow's own gradients fail on an empty tensor with a side beyond an int32.
    given = [boxes1, boxes2]
    return with_gradient(overlaps, given, lambda _: list(map(tf.zeros_like, given)))


def _lay_out(
    boxes1: tf.Tensor, boxes2: tf.Tensor, row_starts: tf.Tensor | None, options: BoxIouOptions
) -> tuple[list[tf.Tensor], Callable[[tf.Tensor], tf.Tensor]]:
    """Checks the shapes, and gives both lists one rank, so that they broadcast to all pairs.

    For a matrix they become `[B, N, 1, 4]` and `[B, 1, M, 4]`. An axis broadcasts only if its
    length is statically 1. Also returns a function that gives a result its static shape.
    """
    shapes = Shapes(options.function)
    if options.paired:
        rank = max(boxes1.shape.rank or 0, boxes2.shape.rank or 0) or shapes.rank("boxes1", boxes1)
        axes = ("N",) if rank == 2 else tuple(f"N{axis}" for axis in range(1, rank))
        first = shapes.input("boxes1", boxes1, *axes, options.box_axis)
        second = shapes.input("boxes2", boxes2, *axes, options.box_axis)
    elif row_starts is None:
        first, second, batch = shapes.two_box_lists(options.box_axis, boxes1=boxes1, boxes2=boxes2)
        first, second, axes = (
            tf.expand_dims(first, -2),
            tf.expand_dims(second, -3),
            (*batch, "N", "M"),
        )
        # Equal ranks, so that a gradient knows which axes to sum over.
        first, second = (
            x if x.shape.rank > len(axes) else tf.expand_dims(x, 0) for x in (first, second)
        )
    else:
        first = tf.expand_dims(shapes.input("boxes1", boxes1, "N", options.box_axis), 1)
        second = shapes.input("boxes2", boxes2, "B", "M", options.box_axis)
        row_starts, axes = shapes.input("row_starts", row_starts, "B"), ("N", "M")
        images = segment_ids(row_starts[1:], tf.maximum(shapes["B"] - 1, 0), shapes["N"])
        second = gather_rows(second, images, shapes["B"])  # [N, M, 4]
    return [first, second], lambda result: shapes.shaped(result, *axes)


def _gradient(
    lists: list[tf.Tensor], options: BoxIouOptions, k: int, upstream: tf.Tensor
) -> tf.Tensor:
    """The gradient by list `k`, summed over the axes along which that list was broadcast.

    It is a closed formula, which TensorFlow differentiates for the higher derivatives.
    """
    (own, has_nan), (other, other_has_nan) = (read_boxes(lists[n], options) for n in (k, 1 - k))
    shared = [axis for axis, length in enumerate(lists[k].shape[:-1]) if length == 1]

    def total(slope: tf.Tensor) -> tf.Tensor:
        terms = tf.where(has_nan | other_has_nan, constant(0, slope.dtype), upstream * slope)
        return tf.reduce_sum(tf.cast(terms, type_of_sums(terms.dtype)), shared, keepdims=True)

    slopes = overlap_of(own, other, options).slopes(options.mode, k == 0)
    return tf.cast(tf.stack(list(map(total, slopes)), -1), lists[k].dtype)


def _compare(lists: list[tf.Tensor], options: BoxIouOptions) -> tf.Tensor:
    """The overlap of each pair, with its gradient attached."""
    (a, a_has_nan), (b, b_has_nan) = (read_boxes(tf.stop_gradient(x), options) for x in lists)
    values, wanted = overlap_of(a, b, options).value(options.mode), list(map(is_wanted, lists))
    return with_gradient(
        tf.where(a_has_nan | b_has_nan, constant(math.nan, values.dtype), values),
        lists,
        lambda upstream: [
            _gradient(lists, options, k, upstream) if wanted[k] else None for k in (0, 1)
        ],
    )
