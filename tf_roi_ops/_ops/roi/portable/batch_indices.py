"""Works out the image of each box from built-in ops, as cc/kernels/roi/batch_indices.h does."""

import tensorflow as tf

from tf_roi_ops._boxes.ragged import segment_ids
from tf_roi_ops._boxes.valid import is_index
from tf_roi_ops._core.arithmetic import clip, select
from tf_roi_ops._core.loops import Length, max_length
from tf_roi_ops._core.run_time_checks import assert_values
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._ops.roi.options import CountSource

NO_IMAGE = -2  # It gives NaN, where -1 would pass for padding.


def indices_of_equal_rows(
    function: str,
    features: tf.Tensor,
    boxes: tf.Tensor,
    rows: Length,
    each: Length,
    source: CountSource,
) -> tf.Tensor:
    """The image of each box, `[R]`, for `rows` lists of `each` boxes."""
    shapes = Shapes(function)
    shapes.input("features", features, "N", "H", "W", "C")
    shapes["R"] = shapes.input("boxes", boxes, "R", "4").shape[0] or rows * each
    _require_a_row_for_each_image(shapes, rows, source)
    return shapes.shaped(tf.cast(tf.range(shapes["R"]) // max_length(each, 1), tf.int64), "R")


def indices_from_counts(
    function: str, features: tf.Tensor, boxes: tf.Tensor, counts: tf.Tensor, source: CountSource
) -> tf.Tensor:
    """The image of each box, `[R]`. A box whose image is in doubt gets an index that names none."""
    shapes, lists = Shapes(function), "N" if source == "boxes_per_image" else "B"
    shapes.input("features", features, "N", "H", "W", "C")
    shapes.input("boxes", boxes, "R", "4")
    given = shapes.input("boxes_per_image", counts, lists)
    rows, box_count = shapes.of(lists, "R")
    if lists == "B":
        _require_a_row_for_each_image(shapes, rows, source)

    wanted = tf.cast(box_count, tf.int64)
    # A negative count is taken as too many. No sum of these can overflow.
    counts = clip(given, 0, wanted + 1) + tf.cast(given < 0, tf.int64) * (wanted + 1)
    indices = segment_ids(tf.cumsum(counts), rows, box_count)
    if source == "boxes_per_image":
        total = tf.reduce_sum(counts)
        rule = "boxes_per_image must not be negative, and must sum to the number of boxes"
        assert_values(function, given, tf.equal(total, wanted), rule)
        indices = tf.where(total <= wanted, indices, NO_IMAGE)
    return shapes.shaped(tf.cast(indices, tf.int64), "R")


def indices_from_column(function: str, boxes: tf.Tensor) -> tf.Tensor:
    """The first column of `[R, 5]` boxes."""
    column = Shapes(function).input("boxes", boxes, "R", "5")[:, 0]
    is_whole = is_index(column)
    assert_values(function, column, is_whole, "the first column of boxes must hold batch indices")
    return tf.cast(select(is_whole, column, NO_IMAGE), tf.int64)


def _require_a_row_for_each_image(shapes: Shapes, rows: Length, source: CountSource) -> None:
    images, known = shapes["N"], shapes.static("N")
    if source == "one_image":
        rule = "need batch_indices or boxes_per_image unless features hold one image"
        shapes.require(shapes.equal(images, 1), f"boxes of shape [R, 4] {rule}", f"{images} images")
    else:
        each = "each of the images" if known is None else f"each of the {known} images"
        rule = f"boxes must have a row for {each} in features"
        shapes.require(shapes.equal(images, rows), rule, f"{rows} rows")
