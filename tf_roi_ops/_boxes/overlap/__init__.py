"""The portable overlap of axis-aligned or rotated boxes, for IoU, matching and NMS."""

from typing import Any

import tensorflow as tf

from tf_roi_ops._boxes.options import BoxOptions
from tf_roi_ops._boxes.overlap import axis_aligned, rotated


def read_boxes(boxes: tf.Tensor, options: BoxOptions) -> tuple[Any, tf.Tensor]:
    """Splits `[..., 4]` or `[..., 5]` boxes into fields, and says which have diverged."""
    if options.is_rotated:
        return rotated.read_boxes(boxes, options.box_format)
    return axis_aligned.read_boxes(boxes, options.offset)


def overlap_of(
    a: Any, b: Any, options: BoxOptions
) -> axis_aligned.Overlap | rotated.RotatedOverlap:
    if options.is_rotated:
        return rotated.RotatedOverlap(a, b, options.box_format)
    return axis_aligned.Overlap(a, b)
