"""The public functions that convert between rotated boxes and corners."""

from __future__ import annotations

import math

import numpy as np
import tensorflow as tf

from tf_roi_ops._boxes.angle import angle_unit, direction_of
from tf_roi_ops._boxes.options import ROTATED_FORMATS, RotatedFormat
from tf_roi_ops._core.arguments import Arguments, lengths, real_type
from tf_roi_ops._core.arithmetic import columns_of, constant, fusion_barrier
from tf_roi_ops._core.public import TensorLike, public_op
from tf_roi_ops._core.shapes import Shapes

# A least rectangle has a side along an edge of the points' hull, which joins one of these pairs.
_PAIRS = (0, 0, 0, 1, 1, 2), (1, 2, 3, 2, 3, 3)


@public_op
def rotated_to_corners(
    boxes: TensorLike, *, box_format: RotatedFormat, name: str | None = None
) -> tf.Tensor:
    """Gives the four corners of each rotated box. It is differentiable.

    Args:
        boxes: `[..., 5]` of `(cx, cy, w, h, angle)`.
        box_format: The unit and the direction of the angle, such as `"rotated_degrees_cw"`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[..., 4, 2]` of `(x, y)`: the points `(-w/2, -h/2)`, `(w/2, -h/2)`, `(w/2, h/2)` and
        `(-w/2, h/2)` of the box's own frame. They are float32, or float64 for float64 boxes.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If the format is not a rotated one, or the shape is wrong.

    Examples:
        >>> rotated_to_corners([5, 5, 4, 2, 90], box_format="rotated_degrees_cw").numpy().tolist()
        [[6.0, 3.0], [6.0, 7.0], [4.0, 7.0], [4.0, 3.0]]
    """
    check = Arguments("rotated_to_corners")
    check.choice("box_format", box_format, ROTATED_FORMATS)
    boxes = check.boxes("boxes", boxes, real_type(check.numbers("boxes", boxes)), 5)
    if not Shapes(check.function).rank("boxes", boxes) or boxes.shape[-1] != 5:
        raise check.error(ValueError, "boxes", "have shape [..., 5]", boxes.shape.as_list())
    x, y, width, height, angle = (tf.expand_dims(column, -1) for column in columns_of(boxes))
    cos, sin = direction_of(angle, box_format)
    u, v = width * [-0.5, 0.5, 0.5, -0.5], height * [-0.5, -0.5, 0.5, 0.5]  # [..., 4]
    return tf.stack([x + (u * cos - v * sin), y + (u * sin + v * cos)], -1)


@public_op
def corners_to_rotated(
    corners: TensorLike, *, box_format: RotatedFormat, name: str | None = None
) -> tf.Tensor:
    """Gives the rectangle of least area around each four points, such as DOTA's labels.

    There is no gradient.

    Args:
        corners: `[..., 4, 2]` or `[..., 8]` of `(x, y)`, in any order.
        box_format: The unit and the direction of the angle, such as `"rotated_degrees_cw"`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[..., 5]` of `(cx, cy, w, h, angle)`, with `w >= h` and an angle in [-90, 90) degrees.
        Points on one line give `h = 0`, so zeros stay padding.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If the format is not a rotated one, or the shape is wrong.

    Examples:
        >>> corners = [6, 3, 4, 7, 6, 7, 4, 3]
        >>> corners_to_rotated(corners, box_format="rotated_degrees_cw").numpy().tolist()
        [5.0, 5.0, 4.0, 2.0, -90.0]
    """
    check = Arguments("corners_to_rotated")
    check.choice("box_format", box_format, ROTATED_FORMATS)
    corners = check.boxes("corners", corners, real_type(check.numbers("corners", corners)), 8)
    rank, shape = Shapes(check.function).rank("corners", corners), corners.shape.as_list()
    if shape[-1:] != [8] and shape[-2:] != [4, 2]:
        raise check.error(ValueError, "corners", "have shape [..., 4, 2] or [..., 8]", shape)
    leading = lengths(corners, rank)[: -1 if shape[-1] == 8 else -2]
    points = tf.reshape(tf.stop_gradient(corners), [math.prod(leading), 4, 2])
    *numbers, along_x, along_y = _least_rectangle(*_in_order(*columns_of(points)))

    unit = angle_unit(box_format)
    quarter = constant(math.pi / 2 / abs(unit), points.dtype)
    # A side has two directions, of which the one to the right gives an angle within a quarter turn.
    angle = tf.atan2(tf.where(along_x < 0, -along_y, along_y), tf.abs(along_x)) / unit
    angle = tf.where(tf.abs(angle) >= quarter, -quarter, angle)
    return tf.reshape(tf.stack([*numbers, angle], 1), [*leading, 5])


def _in_order(x: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Sorts `[R, 4]` points by x and then y, so that their order cannot decide a tie."""
    (x_own, x_other), (y_own, y_other) = ((c[:, :, None], c[:, None]) for c in (x, y))
    is_earlier = (y_other < y_own) | (tf.equal(y_other, y_own) & np.tri(4, k=-1, dtype=bool))
    is_earlier = (x_other < x_own) | (tf.equal(x_other, x_own) & is_earlier)
    place = tf.one_hot(tf.reduce_sum(tf.cast(is_earlier, tf.int32), 2), 4, dtype=x.dtype)
    return tf.reduce_sum(place * x_own, 1), tf.reduce_sum(place * y_own, 1)


def _least_rectangle(x: tf.Tensor, y: tf.Tensor) -> list[tf.Tensor]:
    """From `[R, 4]` points: cx, cy, w, h, and a vector along the longer side. Each is `[R]`."""
    origin_x, origin_y = tf.gather(x, [0], axis=1), tf.gather(y, [0], axis=1)
    x, y = x - origin_x, y - origin_y  # Far from the origin, the products would lose digits.
    dx, dy = (tf.gather(c, _PAIRS[1], axis=1) - tf.gather(c, _PAIRS[0], axis=1) for c in (x, y))
    dx += tf.cast(tf.equal(dx, 0) & tf.equal(dy, 0), x.dtype)  # For equal points, any will do.
    # [R, 6], one for each pair.
    length = fusion_barrier(tf.sqrt(fusion_barrier(dx * dx) + fusion_barrier(dy * dy)))

    def extent(ex: tf.Tensor, ey: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The middle and the length of the points' shadow on each direction."""
        # It is scaled last, so that whole points on one line have a shadow of exactly 0 across it.
        shadow = fusion_barrier(ex[..., None] * x[:, None]) + fusion_barrier(
            ey[..., None] * y[:, None]
        )
        least, most = tf.reduce_min(shadow, 2), tf.reduce_max(shadow, 2)
        return (least + most) / (2 * length), (most - least) / length

    (u, width), (v, height) = extent(dx, dy), extent(-dy, dx)
    is_wide = width >= height
    candidates = [
        origin_x + (u * dx - v * dy) / length,
        origin_y + (u * dy + v * dx) / length,
        tf.maximum(width, height),
        tf.minimum(width, height),
        tf.where(is_wide, dx, -dy),
        tf.where(is_wide, dy, dx),
    ]
    # The three rectangles around an acute triangle have one area. The first wins, not the rounding.
    areas, slack = width * height, 1 + 64 * float(np.finfo(x.dtype.as_numpy_dtype).eps)
    is_tied = tf.cast(areas <= tf.reduce_min(areas, 1, keepdims=True) * slack, tf.int32)
    is_least = tf.one_hot(tf.argmax(is_tied, 1, tf.int32), 6, dtype=x.dtype)
    return [tf.reduce_sum(is_least * candidate, 1) for candidate in candidates]
