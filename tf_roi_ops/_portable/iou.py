"""Lays out the pairs of `box_iou`."""

import math

import tensorflow as tf

from tf_roi_ops._options import BoxIou
from tf_roi_ops._portable.arithmetic import constant
from tf_roi_ops._portable.batch_indices import list_of_each_box
from tf_roi_ops._portable.gradients import differentiable_once, is_wanted, take, with_gradient
from tf_roi_ops._portable.overlap import Overlap, read_boxes
from tf_roi_ops._portable.shapes import Shapes


def box_iou(
    boxes1: tf.Tensor, boxes2: tf.Tensor, row_starts: tf.Tensor | None, options: BoxIou
) -> tf.Tensor:
    shapes = Shapes(options.function)
    if options.paired:
        rank = max(boxes1.shape.rank or 0, boxes2.shape.rank or 0) or shapes.rank("boxes1", boxes1)
        axes = ("N",) if rank == 2 else tuple(f"N{axis}" for axis in range(1, rank))
        first = shapes.input("boxes1", boxes1, *axes, "4")
        second = shapes.input("boxes2", boxes2, *axes, "4")
    elif row_starts is None:
        first, second, batch = shapes.two_box_lists(boxes1=boxes1, boxes2=boxes2)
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
        first = tf.expand_dims(shapes.input("boxes1", boxes1, "N", "4"), 1)
        second = shapes.input("boxes2", boxes2, "B", "M", "4")
        row_starts, axes = shapes.input("row_starts", row_starts, "B"), ("N", "M")
        images = list_of_each_box(row_starts[1:], tf.maximum(shapes["B"] - 1, 0), shapes["N"])
        second = take(second, images, shapes["B"])
    return shapes.shaped(_compare(first, second, options), *axes)


def _compare(first: tf.Tensor, second: tf.Tensor, options: BoxIou) -> tf.Tensor:
    """Of boxes of one rank, where an axis whose length is statically 1 broadcasts."""
    (a, a_has_nan), (b, b_has_nan) = (read_boxes(x, options.offset) for x in (first, second))
    has_nan, wanted = a_has_nan | b_has_nan, [is_wanted(first), is_wanted(second)]

    def gradient_of(boxes: tf.Tensor, is_first: bool, upstream: tf.Tensor) -> tf.Tensor:
        slopes = (Overlap(a, b) if is_first else Overlap(b, a)).slopes(options.mode, is_first)
        shared = [axis for axis, length in enumerate(boxes.shape[:-1]) if length == 1]
        terms = (
            tf.where(has_nan, tf.zeros([], boxes.dtype), tf.stop_gradient(upstream) * slope)
            for slope in slopes
        )
        sums = tf.stack([tf.reduce_sum(term, shared, keepdims=True) for term in terms], -1)
        return differentiable_once(sums, [first, second, upstream])

    values = Overlap(a, b).value(options.mode)
    return with_gradient(
        tf.where(has_nan, constant(math.nan, values.dtype), values),
        [first, second],
        lambda upstream: [
            gradient_of(boxes, k == 0, upstream) if wanted[k] else None
            for k, boxes in enumerate((first, second))
        ],
    )
