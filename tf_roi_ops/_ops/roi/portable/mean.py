"""The mean of each bin, with derivatives of any order.

Take the sum over everything of `upstream * weight(boxes) * table[pixel]`. `pool`, `scatter` and
`box_gradient` are its gradients by `upstream`, the table and the boxes. To differentiate a
`box_gradient` again is to take the same sum, with the weight replaced by its derivative along the
direction that the gradient brings. So the three are one another's gradients.

A weight is `y(y1, y2) * x(x1, x2)`, and both factors are piecewise linear. Along one direction its
derivative is `y' * x + y * x'`, along two it is `y'1 * x'2 + y'2 * x'1`, and along more it is 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import tensorflow as tf

from tf_roi_ops._core.arithmetic import select
from tf_roi_ops._core.gradients import capture, is_wanted, with_gradient
from tf_roi_ops._core.loops import add_up
from tf_roi_ops._maps.table import Loops, gather_sum, read, scatter_sum
from tf_roi_ops._ops.roi.portable.placement import Placement
from tf_roi_ops._ops.roi.portable.samples import Tap

Shift = Sequence[tf.Tensor]  # How far x1, y1, x2 and y2 move, in pixels of the map.


def _derivative_of_weight(y: Tap, x: Tap, shifts: Sequence[Shift]) -> tf.Tensor:
    """Along one direction or two. It is 0 off a bin's pixels, even for a shift of NaN."""
    down = [y.by_lo * y1 + y.by_hi * y2 for _, y1, _, y2 in shifts]
    across = [x.by_lo * x1 + x.by_hi * x2 for x1, _, x2, _ in shifts]
    if len(shifts) == 1:
        derivative = down[0] * x.weight + y.weight * across[0]
    else:
        derivative = down[0] * across[1] + down[1] * across[0]
    in_rows, in_columns = (tap.weight + tf.abs(tap.by_lo) + tf.abs(tap.by_hi) > 0 for tap in (y, x))
    return select(in_rows & in_columns, derivative, 0)


@dataclass(frozen=True)
class Mean:
    placement: Placement
    boxes: tf.Tensor
    taps: Callable[[Placement], Loops]  # The loops along rows and along columns.
    taps_with_slopes: Callable[[Placement], Loops] | None = None  # If the boxes have a gradient.
    directions: tuple[
        tf.Tensor, ...
    ] = ()  # [R, 4] each. The weights are differentiated along them.

    def pool(self, table: tf.Tensor) -> tf.Tensor:
        """The means, `[R, h, w, depth]`."""
        fill_value = self.placement.fill_value

        def taps(y: Tap, x: Tap) -> tuple[tf.Tensor, tf.Tensor]:
            rows, weight = self._pixel(y, x)
            return rows, weight + fill_value

        zeros = partial(self.placement.layout.filled, fill_value)
        return self._with_gradients(gather_sum(table, self._loops(), taps, zeros), table, None)

    def scatter(self, upstream: tf.Tensor) -> tf.Tensor:
        """The gradient by the table."""
        shape = [self.placement.layout.zero_row + 1, self.placement.layout.depth]
        sums = scatter_sum(upstream, self._loops(), self._pixel, shape)
        return self._with_gradients(sums, None, upstream)

    def box_gradient(self, table: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor | None:
        """The gradient by the boxes, `[R, 4]`, or None if they have none."""
        if not self.taps_with_slopes or len(self.directions) == 2:
            return None
        pixels, values = tf.stop_gradient(table), tf.stop_gradient(upstream)
        zeros = partial(tf.zeros, [*self.placement.layout.shape[:3], 4], values.dtype)
        # Each coordinate moves alone, in its own place along the last axis.
        shifts = [*self._shifts(), tf.unstack(tf.eye(4, dtype=values.dtype))]

        def add(total: tf.Tensor, y: Tap, x: Tap) -> tf.Tensor:
            by_corner = _derivative_of_weight(y, x, shifts)  # [R, h, w, 4]
            reads = tf.reduce_any(tf.not_equal(by_corner, 0), 3, keepdims=True)
            dot = tf.reduce_sum(values * read(pixels, self._rows(y, x, reads)), 3, keepdims=True)
            return total + select(reads, dot, 0) * by_corner

        in_map_pixels = add_up(add, *self.taps_with_slopes(self.placement), zeros, unrolls=False)
        gradient = tf.reduce_sum(in_map_pixels * self.placement.rows.scale, [1, 2])
        return self._with_gradients(gradient, table, upstream)

    def _with_gradients(
        self, result: tf.Tensor, table: tf.Tensor | None, upstream: tf.Tensor | None
    ) -> tf.Tensor:
        """Attaches gradients to a result that was made of the table, of `upstream`, or of both."""
        table, upstream = capture((table, upstream))
        factors = [x for x in (table, upstream) if x is not None]
        inputs = [*factors, self.boxes, *self.directions]
        wanted = list(map(is_wanted, inputs))

        def gradients(given: tf.Tensor) -> list[tf.Tensor | None]:
            # `given` takes the place of the factor that the result lacks, or else is a direction.
            own = self._for_gradient(given if len(factors) == 2 else None)
            pixels, values = (given if x is None else x for x in (table, upstream))
            by_input = [] if table is None else [partial(own.scatter, values)]
            by_input += [] if upstream is None else [partial(own.pool, pixels)]
            # The sum is linear in each direction, so its gradient by one leaves that one out.
            for mean in [own, *map(own._without, range(len(self.directions)))]:
                by_input.append(partial(mean.box_gradient, pixels, values))
            return [get() if asked else None for get, asked in zip(by_input, wanted, strict=True)]

        return with_gradient(result, inputs, gradients)

    def _without(self, k: int) -> "Mean":
        return replace(self, directions=self.directions[:k] + self.directions[k + 1 :])

    def _for_gradient(self, direction: tf.Tensor | None) -> "Mean":
        """This mean in the graph of a gradient, to which a diverged box gives 0 and not NaN."""
        placement, boxes, directions = capture((self.placement, self.boxes, self.directions))
        placement = placement._replace(fill_value=tf.zeros_like(placement.fill_value))
        directions += () if direction is None else (direction,)
        return replace(self, placement=placement, boxes=boxes, directions=directions)

    def _loops(self) -> Loops:
        taps = self.taps_with_slopes if self.directions else self.taps
        assert taps
        return taps(self.placement)

    def _shifts(self) -> list[Shift]:
        scale = self.placement.rows.scale
        return [
            tf.split(tf.stop_gradient(direction)[:, None, None] * scale, 4, 3)
            for direction in self.directions
        ]

    def _pixel(self, y: Tap, x: Tap) -> tuple[tf.Tensor, tf.Tensor]:
        """The row of the table that each bin reads, `[R, h, w]`, and its weight, `[R, h, w, 1]`."""
        if self.directions:
            weight = _derivative_of_weight(y, x, self._shifts())
            return tf.squeeze(self._rows(y, x, tf.not_equal(weight, 0)), 3), weight
        weight = y.weight * x.weight
        return tf.squeeze(self._rows(y, x, weight > 0), 3), weight

    def _rows(self, y: Tap, x: Tap, reads: tf.Tensor) -> tf.Tensor:
        layout = self.placement.layout
        return layout.row_of(y.pixel * layout.width + x.pixel, reads)
