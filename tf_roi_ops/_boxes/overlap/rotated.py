"""The overlap of rotated boxes, and its gradient. All tensors broadcast against each other.

It follows cc/kernels/common/geometry/rotated_overlap.h and cc/kernels/iou/rotated_gradient.h, which
explain the method with an example.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._boxes.angle import angle_unit, direction_of
from tf_roi_ops._boxes.overlap.axis_aligned import clamp_coordinate, inverse, ratio, where_positive
from tf_roi_ops._core.arithmetic import clip, columns_of, fusion_barrier, is_nan, select


class RotatedBox(NamedTuple):
    x: tf.Tensor
    y: tf.Tensor
    half_width: tf.Tensor
    half_height: tf.Tensor
    cos: tf.Tensor
    sin: tf.Tensor
    reach_x: tf.Tensor  # Half the sides of its axis-aligned bounding box.
    reach_y: tf.Tensor
    area: tf.Tensor

    def map(self, function: Callable[[tf.Tensor], tf.Tensor]) -> "RotatedBox":
        return RotatedBox(*map(function, self))

    def reach_along(self, u: tf.Tensor, v: tf.Tensor) -> tf.Tensor:
        return _dot(self.half_width, tf.abs(u), self.half_height, tf.abs(v))


def _dot(a: tf.Tensor, b: tf.Tensor, c: tf.Tensor, d: tf.Tensor) -> tf.Tensor:
    return fusion_barrier(a * b) + fusion_barrier(c * d)


def read_boxes(boxes: tf.Tensor, box_format: str) -> tuple[RotatedBox, tf.Tensor]:
    """Splits `[..., 5]` boxes into fields of `[...]`, and says which have diverged."""
    x, y, width, height, angle = columns_of(boxes)
    is_sound = ~(is_nan(x) | is_nan(y) | is_nan(width) | is_nan(height)) & (
        tf.abs(angle) < math.inf
    )
    x, y, width, height = (clamp_coordinate(number, is_sound) for number in (x, y, width, height))
    cos, sin = map(clamp_coordinate, direction_of(select(is_sound, angle, 0), box_format))
    a, b = (tf.maximum(side, 0) * 0.5 for side in (width, height))
    reach_x, reach_y = (_dot(a, tf.abs(u), b, tf.abs(v)) for u, v in [(cos, sin), (sin, cos)])
    return RotatedBox(x, y, a, b, cos, sin, reach_x, reach_y, fusion_barrier(a * b * 4)), ~is_sound


class Pose:
    """The centre and the direction of a box in the frame of another."""

    def __init__(self, box: RotatedBox, frame: RotatedBox) -> None:
        dx, dy = box.x - frame.x, box.y - frame.y
        self.x, self.y = _dot(dx, frame.cos, dy, frame.sin), _dot(dy, frame.cos, -dx, frame.sin)
        cos = clamp_coordinate(_dot(box.cos, frame.cos, box.sin, frame.sin))
        sin = clamp_coordinate(_dot(box.sin, frame.cos, -box.cos, frame.sin))
        self.cos = tf.where(tf.equal(sin, 0), 1 - 2 * tf.cast(cos < 0, cos.dtype), cos)
        self.sin = tf.where(tf.equal(self.cos, 0), tf.sign(sin), sin)


def _or_else(value: tf.Tensor, other: tf.Tensor | int) -> tf.Tensor:
    """`value`, or `other` where that is 0."""
    return value + tf.cast(tf.equal(value, 0), value.dtype) * other


def _mean_of_clamped(start: tf.Tensor, end: tf.Tensor, bound: tf.Tensor) -> tf.Tensor:
    """The mean of `clip(x, -bound, bound)` as x runs from `start` to `end`."""
    lo, hi = tf.minimum(start, end), tf.maximum(start, end)
    first = clip(lo, -bound, bound)
    within = clip(hi, -bound, bound) - first
    below, above = tf.minimum(hi, -bound) - lo, hi - tf.maximum(lo, bound)
    below, above = tf.maximum(below, 0), tf.maximum(above, 0)
    length = fusion_barrier(below + above) + within
    # Not a constant 1, or TensorFlow 2.20 would take a reciprocal, which is inexact.
    per_length = fusion_barrier(ratio(tf.minimum(length, 0) + 1, length))
    return first + fusion_barrier(within * fusion_barrier((within * 0.5 + above) * per_length))


def _slope_of_max(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """The derivative of `max(a, b)` by `a`, which is a half on a tie."""
    return (1 + tf.sign(a - b)) / 2


class RotatedOverlap:
    def __init__(self, a: RotatedBox, b: RotatedBox, box_format: str) -> None:
        self.a, self.b, self.box_format = a, b, box_format
        self.shift = b.x - a.x, b.y - a.y
        self.reaches = (a.reach_x, b.reach_x), (a.reach_y, b.reach_y)
        self.pose, self.reverse = Pose(b, a), Pose(a, b)
        self.intersection = self._intersection()
        self.joint_area = a.area + fusion_barrier(b.area - self.intersection)
        self.iou = ratio(self.intersection, self.joint_area)

    def _outline_integral(self) -> tf.Tensor:
        """The integral of x dy along the outline of `b`, clamped to `a` (Green's theorem)."""
        a, b, pose = self.a, self.b, self.pose

        def corners(centre: tf.Tensor, along: tf.Tensor, across: tf.Tensor) -> list[tf.Tensor]:
            u, v = fusion_barrier(b.half_width * along), fusion_barrier(b.half_height * across)
            return [centre - (u + v), centre + (u - v), centre + (u + v), centre - (u - v)]

        xs, ys = corners(pose.x, pose.cos, -pose.sin), corners(pose.y, pose.sin, pose.cos)
        slopes = pose.cos / _or_else(pose.sin, pose.cos), -pose.sin / _or_else(pose.cos, pose.sin)
        clamped, total = [clip(y, -a.half_height, a.half_height) for y in ys], None
        for k in range(4):
            ends = k, (k + 1) % 4
            start, end = (
                xs[n] + fusion_barrier((clamped[n] - ys[n]) * slopes[k % 2]) for n in ends
            )
            rise = clamped[ends[1]] - clamped[k]
            term = fusion_barrier(rise * _mean_of_clamped(start, end, a.half_width))
            total = term if total is None else fusion_barrier(total + term)
        return total

    def _intersection(self) -> tf.Tensor:
        """The outline integral, made exact for boxes that are apart or nested."""
        gaps, overhangs = [], []
        for at, box, frame in [(self.pose, self.b, self.a), (self.reverse, self.a, self.b)]:
            beyond_x, reach_x = tf.abs(at.x) - frame.half_width, box.reach_along(at.cos, at.sin)
            beyond_y, reach_y = tf.abs(at.y) - frame.half_height, box.reach_along(at.sin, at.cos)
            gaps.append(tf.maximum(beyond_x - reach_x, beyond_y - reach_y))
            overhangs.append(tf.maximum(beyond_x + reach_x, beyond_y + reach_y))
        across, down = (
            clip(fusion_barrier(first + second) - tf.abs(shift), 0, 2 * tf.minimum(first, second))
            for shift, (first, second) in zip(self.shift, self.reaches, strict=True)
        )
        most, lesser = across * down, tf.minimum(self.a.area, self.b.area)
        clipped = clip(self._outline_integral(), 0, tf.minimum(most, lesser))
        meets = tf.cast((most > 0) & (tf.maximum(*gaps) < 0), most.dtype)
        return fusion_barrier(meets * tf.where(tf.minimum(*overhangs) <= 0, lesser, clipped))

    def _hull(self) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor]:
        """The sides of the pair's axis-aligned hull, its squared diagonal, and DIoU's penalty."""
        sides = [
            tf.maximum(own, other + shift) + tf.maximum(own, other - shift)
            for shift, (own, other) in zip(self.shift, self.reaches, strict=True)
        ]
        distance, diagonal = (x * x + y * y for x, y in (self.shift, sides))
        return sides, diagonal, ratio(distance, diagonal)

    def value(self, mode: str) -> tf.Tensor:
        if mode == "iof":
            return ratio(self.intersection, self.a.area)
        return self.iou if mode == "iou" else self.iou - self._hull()[2]

    def slopes(self, mode: str, a_is_first: bool) -> list[tf.Tensor]:
        """The gradient of the value by the five numbers of `a`."""
        own, shared = self.a, self.intersection
        per_area = inverse(
            self.joint_area if mode != "iof" else (own if a_is_first else self.b).area
        )
        by_area = -fusion_barrier(shared * per_area) * per_area * (mode != "iof" or a_is_first)
        by_intersection = per_area if mode == "iof" else per_area - by_area
        slopes = self._intersection_slopes(where_positive(shared, by_intersection))
        slopes[2] += by_area * (2 * own.half_height)
        slopes[3] += by_area * (2 * own.half_width)
        if mode == "diou":
            slopes = list(map(tf.add, slopes, self._separation_slopes()))
        return [*slopes[:4], slopes[4] * angle_unit(self.box_format)]

    def _intersection_slopes(self, factor: tf.Tensor) -> list[tf.Tensor]:
        """An edge that moves outwards adds the length of it that lies in the other box."""
        own, other, pose = self.a, self.b, self.reverse
        normal_x, normal_y, lengths, by_angle = pose.cos, pose.sin, [], 0
        for out, half in [(own.half_width, own.half_height), (own.half_height, own.half_width)] * 2:
            start, end, weight = -half, half, 1
            for middle, step, bound in [
                (pose.x + fusion_barrier(out * normal_x), -normal_y, other.half_width),
                (pose.y + fusion_barrier(out * normal_y), normal_x, other.half_height),
            ]:
                is_along, per_step = tf.equal(step, 0), 1 / _or_else(step, 1)
                ends = (-bound - middle) * per_step, (bound - middle) * per_step
                start = tf.where(is_along, start, tf.maximum(start, tf.minimum(*ends)))
                end = tf.where(is_along, end, tf.minimum(end, tf.maximum(*ends)))
                weight = tf.where(is_along, _slope_of_max(bound, tf.abs(middle)), weight)
            length = tf.maximum(end - start, 0) * weight
            lengths.append(length * factor)
            by_angle -= where_positive(length, lengths[-1] * ((start + end) / 2))
            normal_x, normal_y = -normal_y, normal_x
        along, across = lengths[0] - lengths[2], lengths[1] - lengths[3]
        return [
            along * own.cos - across * own.sin,
            along * own.sin + across * own.cos,
            (lengths[0] + lengths[2]) / 2,
            (lengths[1] + lengths[3]) / 2,
            by_angle,
        ]

    def _separation_slopes(self) -> list[tf.Tensor]:
        own, (sides, diagonal, separation) = self.a, self._hull()
        per_diagonal, by_centre, by_reach = inverse(diagonal), [], []
        for side, shift, (reach, rival) in zip(sides, self.shift, self.reaches, strict=True):
            by_side = 2 * fusion_barrier(side * per_diagonal) * separation
            far, near = _slope_of_max(reach, rival + shift), _slope_of_max(reach, rival - shift)
            by_centre.append(2 * (shift * per_diagonal) + by_side * (far - near))
            by_reach.append(by_side * (far + near))
        (by_x, by_y), cos, sin = by_reach, tf.abs(own.cos), tf.abs(own.sin)
        cos_slope, sin_slope = -tf.sign(own.cos) * own.sin, tf.sign(own.sin) * own.cos
        return [
            *by_centre,
            where_positive(own.half_width, (by_x * cos + by_y * sin) / 2),
            where_positive(own.half_height, (by_x * sin + by_y * cos) / 2),
            by_x * (own.half_width * cos_slope + own.half_height * sin_slope)
            + by_y * (own.half_width * sin_slope + own.half_height * cos_slope),
        ]
