"""The maximum over each bin of a map. Ties stay with the first candidate, and NaN never wins."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roi_ops._core.arithmetic import clip, constant, is_nan, select
from tf_roi_ops._core.gradients import is_wanted, scatter_add_rows, with_gradient
from tf_roi_ops._core.loops import AxisLoop, Length, Position, fold
from tf_roi_ops._maps.table import BinLayout, read


class CellBins(NamedTuple):
    """Bins of whole pixels along one axis: those of RoIPool, or the windows of max pooling."""

    begin: tf.Tensor  # [R, h, 1, 1] or [R, 1, w, 1], like `end`.
    end: tf.Tensor
    most: Length  # The most cells in a bin, of all boxes or of each. At least 1.

    def cells(self) -> AxisLoop[tf.Tensor]:
        """A loop over each bin's cells. A bin that has run out stays on its last cell."""
        return AxisLoop(self.most, lambda k: tf.minimum(self.begin + k, self.end - 1))

    def pairs(self) -> AxisLoop[tf.Tensor]:
        """A loop over the first cell of each pair. The last pair may overlap the one before."""
        return AxisLoop(
            (self.most + 1) // 2, lambda k: clip(self.begin + 2 * k, self.begin, self.end - 2)
        )


class Best(NamedTuple):
    values: tf.Tensor  # [R, h, w, depth], like `winners`.
    winners: Any = ()  # If asked for, the label of each channel's best candidate.


def without_nan(values: tf.Tensor) -> tf.Tensor:
    return tf.where(is_nan(values), constant(-math.inf, values.dtype), values)


def search_maximum(
    candidate: Callable[[Any, Any], Best],
    rows: AxisLoop[Any],
    columns: AxisLoop[Any],
    layout: BinLayout,
    floor: Best,
) -> Best:
    """The running maximum of `candidate(y, x)` over both loops, `[R, h, w, depth]`.

    `floor` is what a bin gives if nothing exceeds -inf. If it has no winners, none are kept.
    """
    keeps = tf.is_tensor(floor.winners)

    def visit(best: Best | None, y: Any, x: Any) -> Best:
        values, label = candidate(y, x)
        if best is None:
            return Best(values, layout.filled(label) if keeps else ())
        winners = tf.where(values > best.values, label, best.winners) if keeps else ()
        return Best(tf.maximum(best.values, values), winners)

    return fold(visit, rows, columns, lambda: tf.nest.map_structure(layout.filled, floor))


def scatter_to_winners(upstream: tf.Tensor, rows: tf.Tensor, layout: BinLayout) -> tf.Tensor:
    """The gradient of a maximum: adds each channel of each bin to the table's winning row."""
    shape = [layout.zero_row + 1, layout.depth]
    elements = rows * layout.depth + tf.range(layout.depth)
    return tf.reshape(scatter_add_rows(upstream, elements, math.prod(shape)), shape)


def numbered(axis: AxisLoop[Position]) -> AxisLoop[tuple[Length, Position]]:
    """The same loop, whose positions are paired with the number of their iteration."""
    return AxisLoop(axis.steps, lambda k: (k, axis.at(k)))


def maximum_of_cells(
    table: tf.Tensor,
    layout: BinLayout,
    rows: CellBins,
    columns: CellBins,
    argmax: bool,
    sliced: Callable[[int, int], tf.Tensor] | None = None,
) -> Best:
    """The maximum of each bin's cells. With `argmax`, also the winner's `y * W + x`.

    An empty bin gives 0 and -1. `sliced(i, j)`, if given, is a quicker way than a gather to cell
    `(i, j)` of every bin.
    """
    pixels = without_nan(tf.stop_gradient(table))
    has_cells = (rows.end > rows.begin) & (columns.end > columns.begin)  # [R, h, w, 1]
    empty = select(~has_cells, tf.zeros([], table.dtype), -math.inf)

    def with_winners() -> Best:
        def candidate(y: tuple[int, tf.Tensor], x: tuple[int, tf.Tensor]) -> Best:
            cell = y[1] * layout.width + x[1]
            if sliced:
                return Best(without_nan(sliced(y[0], x[0])), cell)
            return Best(read(pixels, layout.row_of(cell, has_cells)), tf.where(has_cells, cell, -1))

        floor = Best(empty, tf.where(has_cells, rows.begin * layout.width + columns.begin, -1))
        down, across = numbered(rows.cells()), numbered(columns.cells())
        return search_maximum(candidate, down, across, layout, floor)

    def in_pairs() -> Best:
        """Takes half the iterations, from a second table of the larger of each two neighbours."""
        next_rows = tf.minimum(tf.range(layout.zero_row + 1) + layout.groups, layout.zero_row)
        following = tf.gather(pixels, next_rows)  # Not a slice, which LiteRT does slowly.
        both = tf.concat([pixels, tf.maximum(pixels, following)], 0)  # [2 * rows, depth]
        is_wide = has_cells & (columns.end - columns.begin > 1)
        second = tf.cast(is_wide, tf.int32) * (layout.zero_row + 1)

        def candidate(y: tf.Tensor, x: tf.Tensor) -> Best:
            return Best(read(both, layout.row_of(y * layout.width + x, has_cells) + second))

        return search_maximum(candidate, rows.cells(), columns.pairs(), layout, Best(empty))

    # A graph does not know whether it will be differentiated, and searches again if it is.
    keeps = argmax or (tf.executing_eagerly() and is_wanted(table))
    best = with_winners() if keeps else in_pairs()

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        winners = (best if keeps else with_winners()).winners
        return scatter_to_winners(upstream, layout.row_of(winners, has_cells), layout)

    return best._replace(values=with_gradient(best.values, [table], gradient))
