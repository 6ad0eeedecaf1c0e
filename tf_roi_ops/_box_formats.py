"""Keras's box formats, and the rotated ones."""

from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops._arguments import Arguments, TensorLike, lengths, real_type
from tf_roi_ops._options import (
    ROTATED_FORMATS,
    MultilevelRoiAlign,
    OnOneMap,
    Region,
    RoiPool,
    text_of,
)

_IN_PIXELS = ("xyxy", "yxyx", "xywh", "center_xywh")
UPRIGHT_FORMATS = (*_IN_PIXELS, "center_yxhw", *(f"rel_{name}" for name in _IN_PIXELS))
BOX_FORMATS = (*UPRIGHT_FORMATS, *ROTATED_FORMATS)


def is_relative(box_format: str) -> bool:
    return box_format.startswith("rel_")


def numbers_in(box_format: str) -> int:
    return 5 if box_format in ROTATED_FORMATS else 4


def for_back_end(box_format: str) -> str:
    return box_format if box_format in ROTATED_FORMATS else "xyxy"


def check_numbers(check: Arguments, name: str, shape: tf.TensorShape, box_format: str) -> None:
    """Refuses boxes that seem to be of the other kind."""
    numbers = numbers_in(box_format)
    if shape.rank and shape[-1] == 9 - numbers:
        others = UPRIGHT_FORMATS if numbers == 5 else ROTATED_FORMATS
        rule = f"have {numbers} numbers a box with box_format '{box_format}'"
        got = f"{shape.as_list()}. For {shape[-1]}, box_format is one of {str(others)[1:-1]}"
        raise check.error(ValueError, name, rule, got)


def standard(check: Arguments, name: str, boxes: tf.Tensor, box_format: str) -> tf.Tensor:
    """The boxes as a back end takes them."""
    check_numbers(check, name, boxes.shape, check.choice("box_format", box_format, BOX_FORMATS))
    return boxes if box_format in ROTATED_FORMATS else corners(check, name, boxes, box_format)


def corners(check: Arguments, name: str, boxes: tf.Tensor, box_format: str) -> tf.Tensor:
    """Converts upright boxes to `xyxy`, in the units that they have."""
    layout = check.choice("box_format", box_format, UPRIGHT_FORMATS).removeprefix("rel_")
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


def standard_lists(check: Arguments, box_format: str, **lists: TensorLike) -> list[tf.Tensor]:
    """In one type."""
    # Python numbers have no type of their own, and take that of the other list.
    real = real_type(*(boxes for boxes in lists.values() if hasattr(boxes, "dtype")))
    return [
        standard(check, name, check.boxes(name, boxes, real, numbers_in(box_format)), box_format)
        for name, boxes in lists.items()
    ]


def whole_image(size: Sequence[int | tf.Tensor], real: tf.DType) -> tf.Tensor:
    """What relative corners are multiplied by."""
    height, width = (tf.cast(side, real) for side in size)
    return tf.stack([width, height, width, height])


def in_pixels(
    check: Arguments, boxes: tf.Tensor, features: tf.Tensor, options: Region
) -> tf.Tensor:
    """Scales relative corners, so that (0, 0, 1, 1) is the whole of the first map."""
    if isinstance(options, OnOneMap) and options.spatial_scale != 1:
        rule = "be left at 1 with a relative box_format"
        raise check.error(ValueError, "spatial_scale", rule, text_of(options.spatial_scale))
    size = whole_image(lengths(features, 4)[1:3], boxes.dtype)
    if isinstance(options, MultilevelRoiAlign):
        size *= options.strides[0]
    has_end_pixel = isinstance(options, RoiPool) or getattr(options, "convention", "") == "paddle"
    return boxes * size - [0, 0, 1, 1] if has_end_pixel else boxes * size
