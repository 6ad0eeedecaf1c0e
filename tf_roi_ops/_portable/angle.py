"""The direction of a rotated box, with the bits of cc/kernels/common/geometry/angle.h."""

import math

import tensorflow as tf

from tf_roi_ops._portable.arithmetic import constant, rounded, select

MOST_PLAIN_ANGLE = 4096
# In three parts. The first two are short enough for exact products.
QUARTER_TURN = {
    tf.float32: (1.5703125, 4.837512969970703e-4, 7.549789954891882e-8),
    tf.float64: (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21),
}


def angle_unit(box_format: str) -> float:
    """Clockwise radians for each unit of an angle."""
    unit = math.pi / 180 if "degrees" in box_format else 1
    return -unit if box_format.endswith("_ccw") else unit


def direction_of(angle: tf.Tensor, box_format: str) -> tuple[tf.Tensor, tf.Tensor]:
    """The cosine and the sine of a finite angle, taken clockwise."""
    angle = -angle if box_format.endswith("_ccw") else angle
    is_plain = tf.abs(angle) <= MOST_PLAIN_ANGLE
    if "degrees" in box_format:
        rest = tf.sign(angle) * tf.math.floormod(tf.abs(angle), 360)
        return _of_plain(tf.where(is_plain, angle, rest), in_degrees=True)
    cos, sin = _of_plain(select(is_plain, angle, 0), in_degrees=False)
    return tf.where(is_plain, cos, tf.cos(angle)), tf.where(is_plain, sin, tf.sin(angle))


def _of_plain(angle: tf.Tensor, in_degrees: bool) -> tuple[tf.Tensor, tf.Tensor]:
    real = angle.dtype
    turns = rounded(angle * constant(1 / 90 if in_degrees else 2 / math.pi, real))
    whole, rest = tf.sign(turns) * tf.floor(tf.abs(turns) + 0.5), angle
    for part in (90,) if in_degrees else QUARTER_TURN[real]:
        rest = rounded(rest - rounded(whole * constant(part, real)))
    if in_degrees:
        rest = rounded(rest * constant(math.pi / 180, real))
    square = rounded(rest * rest)

    def series(shift: int) -> tf.Tensor:
        total = constant(1, real)
        for n in range(10 if real == tf.float32 else 18, 0, -2):
            total = 1 - rounded(rounded(square * constant(1 / (n * (n + shift)), real)) * total)
        return total

    cos, sin = series(-1), rounded(series(1) * rest)
    halves = tf.floor(whole / 2)
    is_even, sign = tf.equal(whole, 2 * halves), 1 - 2 * (halves - 2 * tf.floor(halves / 2))
    return sign * tf.where(is_even, cos, -sin), sign * tf.where(is_even, sin, cos)
