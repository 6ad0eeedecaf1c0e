"""The mean of each bin. It is linear, so `pool` and `spread` are each other's gradient."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arithmetic import select
from tf_roi_ops._core.gradients import (
    box_gradient,
    capture,
    differentiable_once,
    is_wanted,
    type_of_sums,
    with_gradient,
)
from tf_roi_ops._core.loops import add_up, fold
from tf_roi_ops._maps.table import Loops, read
from tf_roi_ops._portable.placement import Placement
from tf_roi_ops._portable.samples import Tap


def _slopes(y: Tap, x: Tap) -> tuple[tf.Tensor, tf.Tensor]:
    """Of a pixel's weight by x1, y1, x2 and y2, and whether there is any."""
    slopes = [y.weight * x.by_lo, y.by_lo * x.weight, y.weight * x.by_hi, y.by_hi * x.weight]
    by_corner = tf.concat(slopes, 3)
    return by_corner, tf.reduce_any(tf.not_equal(by_corner, 0), 3, keepdims=True)


@dataclass(frozen=True)
class Mean:
    placement: Placement
    boxes: tf.Tensor
    taps: Callable[[Placement], Loops]
    taps_with_slopes: Callable[[Placement], Loops] | None = None  # If the boxes have a gradient.

    def _for_gradient(self) -> "Mean":
        """For a gradient, to which a diverged box gives 0 and not NaN."""
        placement = capture(self.placement)
        placement = placement._replace(filler=tf.zeros_like(placement.filler))
        return replace(self, placement=placement, boxes=capture(self.boxes))

    def pool(self, table: tf.Tensor) -> tf.Tensor:
        pixels = tf.stop_gradient(table)
        layout, filler = self.placement.layout, self.placement.filler

        def add(total: tf.Tensor | None, y: Tap, x: Tap) -> tf.Tensor:
            weight = y.weight * x.weight
            rows = self._rows(y, x, weight > 0)
            if total is not None and context.target().format == "litert":
                rows += tf.minimum(tf.size(total), 0)  # Or it holds the reads of all steps at once.
            term = read(pixels, rows) * (weight + filler)
            return term if total is None else total + term

        wanted = is_wanted(self.boxes)
        return with_gradient(
            add_up(add, *self.taps(self.placement), lambda: layout.filled(filler)),
            [table, self.boxes],
            lambda upstream: (
                self._for_gradient().spread(upstream),
                self.of_boxes(table, upstream) if wanted else None,
            ),
        )

    def spread(self, upstream: tf.Tensor) -> tf.Tensor:
        layout, values = self.placement.layout, tf.stop_gradient(upstream)

        zeros = partial(tf.zeros, [layout.zero_row + 1, layout.depth], type_of_sums(values.dtype))

        def add(total: tf.Tensor, y: Tap, x: Tap) -> tf.Tensor:
            if values.shape[3] == 0:  # TensorFlow refuses to scatter empty rows.
                return total
            weight = y.weight * x.weight
            shares = tf.cast(values * weight, total.dtype)
            return tf.tensor_scatter_nd_add(total, self._rows(y, x, weight > 0), shares)

        wanted = is_wanted(self.boxes)
        return with_gradient(
            tf.cast(fold(add, *self.taps(self.placement), zeros, unrolls=False), values.dtype),
            [upstream, self.boxes],
            lambda table: (
                self._for_gradient().pool(table),
                self.of_boxes(table, upstream) if wanted else None,
            ),
        )

    def of_boxes(self, table: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor | None:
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

    def tangent(self, table: tf.Tensor, moves: tf.Tensor) -> tf.Tensor:
        """How the result changes as the boxes move by `moves`."""
        assert self.taps_with_slopes
        pixels, layout = tf.stop_gradient(table), self.placement.layout
        shifts = tf.reshape(tf.stop_gradient(moves), [-1, 1, 1, 4]) * self.placement.rows.scale

        def add(total: tf.Tensor, y: Tap, x: Tap) -> tf.Tensor:
            by_corner, reads = _slopes(y, x)
            weight = select(reads, tf.reduce_sum(by_corner * shifts, 3, keepdims=True), 0)
            return total + read(pixels, self._rows(y, x, reads)) * weight

        zeros = partial(tf.zeros, layout.shape, table.dtype)
        change = add_up(add, *self.taps_with_slopes(self.placement), zeros, unrolls=False)
        return differentiable_once(change, [table, self.boxes, moves])

    def _rows(self, y: Tap, x: Tap, reads: tf.Tensor) -> tf.Tensor:
        layout = self.placement.layout
        return layout.row_of(y.pixel * layout.width + x.pixel, reads)
