"""Converts boxes from Keras's formats to the one that the back ends take."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roi_ops._boxes.options import (
    AXIS_ALIGNED_FORMATS,
    BOX_FORMATS,
    ROTATED_FORMATS,
    KernelFormat,
)
from tf_roi_ops._core.arguments import Arguments, real_type


def is_relative(box_format: str) -> bool:
    return box_format.startswith("rel_")


def numbers_in(box_format: str) -> int:
    """How many numbers a box has in this format."""
    return 5 if box_format in ROTATED_FORMATS else 4


def kernel_format(box_format: Any) -> KernelFormat:
    """The format in which a back end gets such boxes."""
    return box_format if box_format in ROTATED_FORMATS else "xyxy"


def check_numbers(check: Arguments, name: str, shape: tf.TensorShape, box_format: str) -> None:
    """Refuses boxes of 4 numbers with a rotated format, and of 5 with an axis-aligned one."""
    numbers = numbers_in(box_format)
    if shape.rank and shape[-1] == 9 - numbers:
        others = AXIS_ALIGNED_FORMATS if numbers == 5 else ROTATED_FORMATS
        rule = f"have {numbers} numbers a box with box_format '{box_format}'"
        got = f"{shape.as_list()}. For {shape[-1]}, box_format is one of {str(others)[1:-1]}"
        raise check.error(ValueError, name, rule, got)


def to_kernel_format(check: Arguments, name: str, boxes: tf.Tensor, box_format: str) -> tf.Tensor:
    """Converts axis-aligned boxes to `xyxy`, and leaves rotated ones as they are."""
    check_numbers(check, name, boxes.shape, check.choice("box_format", box_format, BOX_FORMATS))
    return boxes if box_format in ROTATED_FORMATS else to_xyxy(check, name, boxes, box_format)


def to_xyxy(check: Arguments, name: str, boxes: tf.Tensor, box_format: str) -> tf.Tensor:
    """Converts axis-aligned boxes to `xyxy`. Relative boxes stay relative."""
    layout = check.choice("box_format", box_format, AXIS_ALIGNED_FORMATS).removeprefix("rel_")
    if box_format == "xyxy":
        return boxes
    if not boxes.shape[-1:].is_compatible_with([4]) and boxes.shape.rank is not None:
        raise check.error(ValueError, name, "have shape [..., 4]", boxes.shape.as_list())
    if layout in ("yxyx", "center_yxhw"):
        y1, x1, y2, x2 = tf.split(boxes, [1, 1, 1, 1], axis=-1)
        boxes = tf.concat([x1, y1, x2, y2], axis=-1)
    if layout in ("xyxy", "yxyx"):
        return boxes
    point, size = tf.split(boxes, [2, 2], axis=-1)
    if layout == "xywh":
        return tf.concat([point, point + size], axis=-1)
    return tf.concat([point - size / 2, point + size / 2], axis=-1)


def lists_in_kernel_format(check: Arguments, box_format: str, **lists: Any) -> list[tf.Tensor]:
    """`to_kernel_format` for several lists of boxes, which it also casts to one float type."""
    # Python numbers have no type of their own, and take that of the other list.
    real = real_type(*(boxes for boxes in lists.values() if hasattr(boxes, "dtype")))
    return [
        to_kernel_format(
            check, name, check.boxes(name, boxes, real, numbers_in(box_format)), box_format
        )
        for name, boxes in lists.items()
    ]


def whole_image(size: Sequence[int | tf.Tensor], real: tf.DType) -> tf.Tensor:
    """The `[4]` factors that turn relative `xyxy` boxes into pixels, for a `(height, width)`."""
    height, width = (tf.cast(side, real) for side in size)
    return tf.stack([width, height, width, height])
