"""Upright or rotated boxes, for the loops of IoU, matching and NMS."""

from typing import Any

import tensorflow as tf

from tf_roi_ops._options import OfBoxes
from tf_roi_ops._portable import overlap, rotated_overlap


def read_boxes(boxes: tf.Tensor, options: OfBoxes) -> tuple[Any, tf.Tensor]:
    """The boxes, and which have diverged."""
    if options.is_rotated:
        return rotated_overlap.read_boxes(boxes, options.box_format)
    return overlap.read_boxes(boxes, getattr(options, "offset", 0))


def overlap_of(
    a: Any, b: Any, options: OfBoxes
) -> overlap.Overlap | rotated_overlap.RotatedOverlap:
    if options.is_rotated:
        return rotated_overlap.RotatedOverlap(a, b, options.box_format)
    return overlap.Overlap(a, b)
