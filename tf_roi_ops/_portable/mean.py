"""The mean of each bin. It is linear, so `pool` and `spread` are each other's gradient."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import tensorflow as tf

from tf_roi_ops._portable import context
from tf_roi_ops._portable.arithmetic import select
from tf_roi_ops._portable.gradients import differentiable_once, is_wanted, local, with_gradient
from tf_roi_ops._portable.loops import Walk, fold
from tf_roi_ops._portable.placement import Placement
from tf_roi_ops._portable.samples import Tap
from tf_roi_ops._portable.table import read

Taps = tuple[Walk[Tap], Walk[Tap]]  # Along rows and along columns.


@dataclass(frozen=True)
class Mean:
    placement: Placement
    boxes: tf.Tensor
    taps: Callable[[Placement], Taps]
    taps_with_slopes: Callable[[Placement], Taps] | None = None  # If the boxes have a gradient.

    def _local(self) -> "Mean":
        return replace(self, placement=local(self.placement), boxes=local(self.boxes))

    def pool(self, table: tf.Tensor) -> tf.Tensor:
        pixels, (*_, layout, filler) = tf.stop_gradient(table), self.placement

        def add(total: tf.Tensor | None, y: Tap, x: Tap) -> tf.Tensor:
            weight = y.weight * x.weight
            rows = self._rows(y, x, weight > 0)
            if total is not None and context.target().format == "litert":
                rows += tf.minimum(tf.size(total), 0)  # Or it holds the reads of all steps at once.
            term = read(pixels, rows) * (weight + filler)
            return term if total is None else total + term

        wanted = is_wanted(self.boxes)
        return with_gradient(
            fold(add, *self.taps(self.placement), lambda: layout.filled(filler)),
            [table, self.boxes],
            lambda upstream: (
                self._local().spread(upstream),
                self.of_boxes(table, upstream) if wanted else None,
            ),
        )

    def spread(self, upstream: tf.Tensor) -> tf.Tensor:
        layout, values = self.placement.layout, tf.stop_gradient(upstream)

        zeros = partial(tf.zeros, [layout.zero_row + 1, layout.depth], values.dtype)

        def add(total: tf.Tensor, y: Tap, x: Tap) -> tf.Tensor:
            if values.shape[3] == 0:  # TensorFlow refuses to scatter empty rows.
                return total
            weight = y.weight * x.weight
            return tf.tensor_scatter_nd_add(total, self._rows(y, x, weight > 0), values * weight)

        wanted = is_wanted(self.boxes)
        return with_gradient(
            fold(add, *self.taps(self.placement), zeros, unrolls=False),
            [upstream, self.boxes],
            lambda table: (
                self._local().pool(table),
                self.of_boxes(table, upstream) if wanted else None,
            ),
        )

    def of_boxes(self, table: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor | None:
        if not self.taps_with_slopes:
            return None
        pixels, values = tf.stop_gradient(table), tf.stop_gradient(upstream)
        zeros = partial(tf.zeros, [*self.placement.layout.shape[:3], 4], values.dtype)

        def add(total: tf.Tensor, y: Tap, x: Tap) -> tf.Tensor:
            slopes = [
                y.weight * x.by_lo,
                y.by_lo * x.weight,
                y.weight * x.by_hi,
                y.by_hi * x.weight,
            ]
            by_corner = tf.concat(slopes, 3)
            reads = tf.reduce_any(tf.not_equal(by_corner, 0), 3, keepdims=True)
            dot = tf.reduce_sum(values * read(pixels, self._rows(y, x, reads)), 3, keepdims=True)
            return total + select(reads, dot, 0) * by_corner

        in_map_pixels = fold(add, *self.taps_with_slopes(self.placement), zeros, unrolls=False)
        gradient = tf.reduce_sum(in_map_pixels * self.placement.rows.scale, [1, 2])
        return differentiable_once(gradient, [table, upstream, self.boxes])

    def _rows(self, y: Tap, x: Tap, reads: tf.Tensor) -> tf.Tensor:
        layout = self.placement.layout
        return layout.row_of(y.pixel * layout.width + x.pixel, reads)
