"""The mean of each bin. It is linear, so `pool` and `scatter` are each other's gradient."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import tensorflow as tf

from tf_roi_ops._core.arithmetic import select
from tf_roi_ops._core.gradients import (
    box_gradient,
    capture,
    differentiable_once,
    is_wanted,
    with_gradient,
)
from tf_roi_ops._core.loops import add_up
from tf_roi_ops._maps.table import Loops, gather_sum, read, scatter_sum
from tf_roi_ops._ops.roi.portable.placement import Placement
from tf_roi_ops._ops.roi.portable.samples import Tap


def _slopes(y: Tap, x: Tap) -> tuple[tf.Tensor, tf.Tensor]:
    """The derivative of a pixel's weight by x1, y1, x2 and y2, and where it is not 0."""
    slopes = [y.weight * x.by_lo, y.by_lo * x.weight, y.weight * x.by_hi, y.by_hi * x.weight]
    by_corner = tf.concat(slopes, 3)  # [R, h, w, 4]
    return by_corner, tf.reduce_any(tf.not_equal(by_corner, 0), 3, keepdims=True)


@dataclass(frozen=True)
class Mean:
    placement: Placement
    boxes: tf.Tensor
    taps: Callable[[Placement], Loops]  # The loops along rows and along columns.
    taps_with_slopes: Callable[[Placement], Loops] | None = None  # If the boxes have a gradient.

    def _for_gradient(self) -> "Mean":
        """This mean in the graph of a gradient, to which a diverged box gives 0 and not NaN."""
        placement = capture(self.placement)
        placement = placement._replace(fill_value=tf.zeros_like(placement.fill_value))
        return replace(self, placement=placement, boxes=capture(self.boxes))

    def pool(self, table: tf.Tensor) -> tf.Tensor:
        """The means, `[R, h, w, depth]`."""
        fill_value = self.placement.fill_value

        def taps(y: Tap, x: Tap) -> tuple[tf.Tensor, tf.Tensor]:
            rows, weight = self._pixel(y, x)
            return rows, weight + fill_value

        zeros = partial(self.placement.layout.filled, fill_value)
        wanted = is_wanted(self.boxes)
        return with_gradient(
            gather_sum(table, self.taps(self.placement), taps, zeros),
            [table, self.boxes],
            lambda upstream: (
                self._for_gradient().scatter(upstream),
                self.box_gradient_of(table, upstream) if wanted else None,
            ),
        )

    def scatter(self, upstream: tf.Tensor) -> tf.Tensor:
        """The gradient by the table."""
        shape = [self.placement.layout.zero_row + 1, self.placement.layout.depth]
        wanted = is_wanted(self.boxes)
        return with_gradient(
            scatter_sum(upstream, self.taps(self.placement), self._pixel, shape),
            [upstream, self.boxes],
            lambda table: (
                self._for_gradient().pool(table),
                self.box_gradient_of(table, upstream) if wanted else None,
            ),
        )

    def box_gradient_of(self, table: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor | None:
        """The gradient by the boxes, `[R, 4]`, or None if they have none."""
        if not self.taps_with_slopes:
            return None
        pixels, values = tf.stop_gradient(table), tf.stop_gradient(upstream)
        zeros = partial(tf.zeros, [*self.placement.layout.shape[:3], 4], values.dtype)

        def add(total: tf.Tensor, y: Tap, x: Tap) -> tf.Tensor:
            by_corner, reads = _slopes(y, x)
            dot = tf.reduce_sum(values * read(pixels, self._rows(y, x, reads)), 3, keepdims=True)
            return total + select(reads, dot, 0) * by_corner

        in_map_pixels = add_up(add, *self.taps_with_slopes(self.placement), zeros, unrolls=False)
        gradient = tf.reduce_sum(in_map_pixels * self.placement.rows.scale, [1, 2])
        tangent = partial(self._for_gradient().tangent, capture(table))
        return box_gradient(gradient, [table, self.boxes], upstream, tangent)

    def tangent(self, table: tf.Tensor, direction: tf.Tensor) -> tf.Tensor:
        """The Jacobian-vector product: how the means change as the boxes move along `direction`."""
        assert self.taps_with_slopes
        pixels, layout = tf.stop_gradient(table), self.placement.layout
        # [R, 1, 1, 4], in pixels of the map.
        shifts = tf.reshape(tf.stop_gradient(direction), [-1, 1, 1, 4]) * self.placement.rows.scale

        def add(total: tf.Tensor, y: Tap, x: Tap) -> tf.Tensor:
            by_corner, reads = _slopes(y, x)
            weight = select(reads, tf.reduce_sum(by_corner * shifts, 3, keepdims=True), 0)
            return total + read(pixels, self._rows(y, x, reads)) * weight

        zeros = partial(tf.zeros, layout.shape, table.dtype)
        change = add_up(add, *self.taps_with_slopes(self.placement), zeros, unrolls=False)
        return differentiable_once(change, [table, self.boxes, direction])

    def _pixel(self, y: Tap, x: Tap) -> tuple[tf.Tensor, tf.Tensor]:
        """The row of the table that each bin reads, `[R, h, w]`, and its weight, `[R, h, w, 1]`."""
        weight = y.weight * x.weight
        return tf.squeeze(self._rows(y, x, weight > 0), 3), weight

    def _rows(self, y: Tap, x: Tap, reads: tf.Tensor) -> tf.Tensor:
        layout = self.placement.layout
        return layout.row_of(y.pixel * layout.width + x.pixel, reads)
