"""Which image each box belongs to. A box that no image claims gets an index that is padding."""

import tensorflow as tf

from tf_roi_ops._boxes.ragged import segment_ids
from tf_roi_ops._core.arithmetic import clip, select
from tf_roi_ops._core.shapes import Shapes


def from_counts(
    function: str, features: tf.Tensor, boxes: tf.Tensor, counts: tf.Tensor, source: str
) -> tf.Tensor:
    shapes, lists = Shapes(function), "N" if source == "boxes_per_image" else "B"
    shapes.input("features", features, "N", "H", "W", "C")
    shapes.input("boxes", boxes, "R", "4")
    counts = shapes.input("boxes_per_image", counts, lists)
    images, rows, box_count = shapes.of("N", lists, "R")
    if source == "one_image":
        rule = "need batch_indices or boxes_per_image unless features hold one image"
        shapes.require(shapes.equal(images, 1), f"boxes of shape [R, 4] {rule}", f"{images} images")
    elif lists == "B":
        each = (
            "each of the images" if shapes.static("N") is None else f"each of the {images} images"
        )
        rule = f"boxes must have a row for {each} in features"
        shapes.require(shapes.equal(images, rows), rule, f"{rows} rows")

    if source in ("one_image", "equal_rows"):
        indices = tf.range(box_count) // tf.maximum(box_count // tf.maximum(rows, 1), 1)
    else:
        ends = tf.cumsum(clip(counts, 0, tf.cast(box_count, tf.int64)))
        indices = segment_ids(ends, rows, box_count)
    return shapes.shaped(tf.cast(indices, tf.int64), "R")


def from_column(function: str, boxes: tf.Tensor) -> tf.Tensor:
    column = Shapes(function).input("boxes", boxes, "R", "5")[:, 0]
    is_index = (tf.abs(column) <= 2.0**62) & tf.equal(column, tf.floor(column))
    return tf.cast(select(is_index, column, -1), tf.int64)
