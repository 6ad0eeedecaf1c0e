"""The overlap of axis-aligned boxes, and its gradient. All tensors broadcast against each other.

It follows cc/kernels/common/geometry/overlap.h. "Inner" is the intersection, and "outer" or the
hull is the smallest box that encloses both.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_roi_ops._core.arithmetic import clip, columns_of, fusion_barrier, is_nan, select

ANGLE_SCALE = 4 / math.pi**2


class Box(NamedTuple):
    x1: tf.Tensor
    y1: tf.Tensor
    x2: tf.Tensor
    y2: tf.Tensor
    area: tf.Tensor  # 0 if the box is inverted.

    def map(self, function: Callable[[tf.Tensor], tf.Tensor]) -> "Box":
        return Box(*map(function, self))

    def sides(self) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.maximum(self.x2 - self.x1, 0), tf.maximum(self.y2 - self.y1, 0)

    def collapsed(self) -> "Box":
        """The box with each negative side shrunk to nothing at its centre."""
        edges = []
        for edge in range(4):
            near, far = self[edge % 2], self[edge % 2 + 2]
            edges.append(tf.where(far < near, clamp_coordinate((near + far) * 0.5), self[edge]))
        return self._replace(**dict(zip(self._fields, edges, strict=False)))

    def angle(self) -> tf.Tensor:
        """The angle of the diagonal, for CIoU. Converters disagree on `atan2` at a height of 0."""
        width, height = self.sides()
        # `where_positive` keeps out the NaN that `atan2` gives as the derivative of an empty box.
        return tf.atan2(
            where_positive(width, width),
            tf.maximum(height, 2.0**-66 if width.dtype == tf.float32 else 2.0**-510),
        )


def clamp_coordinate(value: tf.Tensor, is_sound: tf.Tensor | None = None) -> tf.Tensor:
    """Limits a coordinate, so that products of differences neither overflow nor underflow.

    It gives 0 where `is_sound` is false.
    """
    least, most = (2.0**-400, 2.0**500) if value.dtype == tf.float64 else (2.0**-40, 2.0**60)
    if is_sound is not None:  # Without it, the value is known to be in range.
        value = select(is_sound, clip(value, -most, most), 0)
    # A difference, so that a coordinate of 0 keeps its derivative.
    return value - tf.stop_gradient(value * tf.cast(tf.abs(value) < least, value.dtype))


def read_boxes(boxes: tf.Tensor, offset: int = 0) -> tuple[Box, tf.Tensor]:
    """Splits `[..., 4]` boxes into fields of `[...]`, and says which have a NaN.

    Those become empty boxes, as runtimes differ on `max(NaN, x)`.
    """
    if offset:
        boxes += [0, 0, offset, offset]
    x1, y1, x2, y2 = columns_of(boxes)
    has_nan = is_nan(x1) | is_nan(y1) | is_nan(x2) | is_nan(y2)
    x1, y1, x2, y2 = (clamp_coordinate(edge, ~has_nan) for edge in (x1, y1, x2, y2))
    area = fusion_barrier(tf.maximum(x2 - x1, 0) * tf.maximum(y2 - y1, 0))
    return Box(x1, y1, x2, y2, area), has_nan


def ratio(numerator: Any, denominator: tf.Tensor) -> tf.Tensor:
    """A division in which 0 / 0 is 0."""
    return numerator / tf.maximum(denominator, np.finfo(denominator.dtype.as_numpy_dtype).tiny)


def where_positive(size: tf.Tensor, slope: Any) -> tf.Tensor:
    """`slope` where a length or an area is above 0, and 0 where it has been cut off there."""
    return tf.where(size > 0, slope, tf.zeros([], size.dtype))


def inverse(size: tf.Tensor) -> tf.Tensor:
    return where_positive(size, ratio(1, size))


class Overlap:
    """The terms that IoU and its variants are made of. Each is computed only if a mode uses it."""

    def __init__(self, a: Box, b: Box) -> None:
        self.a, self.b = a, b
        self.inner = self._sides(tf.maximum, tf.minimum)
        self.intersection = fusion_barrier(self.inner[0] * self.inner[1])

    def _sides(self, near: Any, far: Any) -> list[tf.Tensor]:
        a, b = self.a, self.b
        return [tf.maximum(far(a[k + 2], b[k + 2]) - near(a[k], b[k]), 0) for k in (0, 1)]

    @cached_property
    def outer(self) -> list[tf.Tensor]:
        return self._sides(tf.minimum, tf.maximum)

    @cached_property
    def joint_area(self) -> tf.Tensor:
        return (self.a.area + self.b.area) - self.intersection

    @cached_property
    def iou(self) -> tf.Tensor:
        return ratio(self.intersection, self.joint_area)

    @cached_property
    def shift(self) -> list[tf.Tensor]:
        """The offset between the centres, along x and y."""
        a, b = self.a, self.b
        return [((a[k] + a[k + 2]) - (b[k] + b[k + 2])) * 0.5 for k in (0, 1)]

    def _collapsed(self) -> "Overlap":
        """The pair as DIoU and CIoU see it, with each centre inside the hull."""
        return Overlap(self.a.collapsed(), self.b.collapsed())

    def _squares(self) -> tuple[tf.Tensor, tf.Tensor]:
        """The squared distance between the centres, and the squared diagonal of the hull."""
        distance, diagonal = (x * x + y * y for x, y in (self.shift, self.outer))
        return distance, diagonal

    def _separation(self) -> tf.Tensor:
        return ratio(*self._squares())

    def _aspect_terms(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The angle between the diagonals, CIoU's penalty for it (v), and its weight (alpha)."""
        difference = self.a.angle() - self.b.angle()
        penalty = ANGLE_SCALE * difference * difference
        return difference, penalty, ratio(penalty, fusion_barrier(1 - self.iou) + penalty)

    def value(self, mode: str) -> tf.Tensor:
        if mode == "iou":
            return self.iou
        if mode == "iof":
            return ratio(self.intersection, self.a.area)
        if mode == "giou":
            outer_area = fusion_barrier(self.outer[0] * self.outer[1])
            return self.iou - ratio(outer_area - self.joint_area, outer_area)
        diou = self.iou - self._collapsed()._separation()
        if mode == "diou":
            return diou
        _, penalty, weight = self._aspect_terms()
        return diou - weight * penalty

    def slopes(self, mode: str, a_is_first: bool) -> list[tf.Tensor]:
        """The gradient of the value by x1, y1, x2 and y2 of `a`."""
        if mode not in ("diou", "ciou"):
            return self._slopes(mode, a_is_first)
        slopes = self._collapsed()._slopes(mode, a_is_first)
        # Either edge of a negative side moves both, half as far.
        return [
            tf.where(
                self.a[k % 2 + 2] < self.a[k % 2], (slopes[k] + slopes[k ^ 2]) * 0.5, slopes[k]
            )
            for k in range(4)
        ]

    def _slopes(self, mode: str, a_is_first: bool) -> list[tf.Tensor]:
        own, other, zero = self.a, self.b, tf.zeros([], self.intersection.dtype)
        by_area = by_outer_area = by_distance = by_diagonal = by_angle = per_square = zero
        if mode == "iof":
            by_intersection = inverse(own.area if a_is_first else other.area)
            if a_is_first:
                by_area = -fusion_barrier(self.intersection * by_intersection) * by_intersection
        else:
            per_joint_area = inverse(self.joint_area)
            by_area = -fusion_barrier(self.intersection * per_joint_area) * per_joint_area
            if mode == "giou":
                per_outer_area = inverse(self.outer[0] * self.outer[1])
                by_area += per_outer_area
                by_outer_area = -fusion_barrier(self.joint_area * per_outer_area) * per_outer_area
            by_intersection = per_joint_area - by_area
        if mode in ("diou", "ciou"):
            by_distance = -inverse(self._squares()[1])
            by_diagonal = -by_distance * self._separation()
        width, height = own.sides()
        if mode == "ciou":
            difference, _, weight = self._aspect_terms()
            by_angle = -2 * ANGLE_SCALE * difference * weight
            per_square = inverse(width * width + height * height)

        by_size = [
            where_positive(width, by_area * height + by_angle * (height * per_square)),
            where_positive(height, by_area * width - by_angle * (width * per_square)),
        ]
        slopes = []
        for edge in range(4):
            axis, across, outwards = edge % 2, 1 - edge % 2, 1 if edge >= 2 else -1
            # An edge bounds either the hull or the intersection. Equal edges share both jobs.
            on_hull = (1 + outwards * tf.sign(own[edge] - other[edge])) / 2
            by_inner = where_positive(self.inner[axis], by_intersection * self.inner[across])
            by_edge = by_size[axis] + (1 - on_hull) * by_inner
            if mode in ("iou", "iof"):
                slopes.append(outwards * by_edge)
                continue
            by_outer = by_outer_area * self.outer[across] + 2 * (by_diagonal * self.outer[axis])
            by_edge += on_hull * where_positive(self.outer[axis], by_outer)
            slopes.append(outwards * by_edge + by_distance * self.shift[axis])
        return slopes
