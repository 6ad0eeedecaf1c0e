"""The cosine and sine of a rotated box, with the bits of cc/kernels/common/geometry/angle.h."""

import math

import tensorflow as tf

from tf_roi_ops._core.arithmetic import constant, fusion_barrier, select

MAX_REDUCIBLE_ANGLE = 4096
# Pi / 2 as a sum of three parts. The first two are short enough for exact products.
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
    is_reducible = tf.abs(angle) <= MAX_REDUCIBLE_ANGLE
    if "degrees" in box_format:
        rest = tf.sign(angle) * tf.math.floormod(tf.abs(angle), 360)
        return _by_series(tf.where(is_reducible, angle, rest), in_degrees=True)
    cos, sin = _by_series(select(is_reducible, angle, 0), in_degrees=False)
    return tf.where(is_reducible, cos, tf.cos(angle)), tf.where(is_reducible, sin, tf.sin(angle))


def _by_series(angle: tf.Tensor, in_degrees: bool) -> tuple[tf.Tensor, tf.Tensor]:
    """Takes off whole quarter turns (Cody-Waite reduction), and sums Taylor's series for the rest.

    `tf.cos` would give another last bit in each runtime.
    """
    real = angle.dtype
    turns = fusion_barrier(angle * constant(1 / 90 if in_degrees else 2 / math.pi, real))
    whole, rest = tf.sign(turns) * tf.floor(tf.abs(turns) + 0.5), angle
    for part in (90,) if in_degrees else QUARTER_TURN[real]:
        rest = fusion_barrier(rest - fusion_barrier(whole * constant(part, real)))
    if in_degrees:
        rest = fusion_barrier(rest * constant(math.pi / 180, real))
    square = fusion_barrier(rest * rest)

    def series(shift: int) -> tf.Tensor:
        total = constant(1, real)
        for n in range(10 if real == tf.float32 else 18, 0, -2):
            total = 1 - fusion_barrier(
                fusion_barrier(square * constant(1 / (n * (n + shift)), real)) * total
            )
        return total

    cos, sin = series(-1), fusion_barrier(series(1) * rest)
    halves = tf.floor(whole / 2)
    is_even, sign = tf.equal(whole, 2 * halves), 1 - 2 * (halves - 2 * tf.floor(halves / 2))
    return sign * tf.where(is_even, cos, -sin), sign * tf.where(is_even, sin, cos)
