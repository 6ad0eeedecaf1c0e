"""The maximum of each bin's cells or samples. Ties stay with the first, and NaN never wins."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roi_ops._portable.arithmetic import constant, is_nan, rounded, select
from tf_roi_ops._portable.cells import CellBins
from tf_roi_ops._portable.gradients import add_at, is_wanted, with_gradient
from tf_roi_ops._portable.loops import Length, Stop, Walk, fold
from tf_roi_ops._portable.samples import Sample, SampledBins
from tf_roi_ops._portable.table import Layout, read


class Best(NamedTuple):
    values: tf.Tensor
    winners: Any = ()  # If asked for, the label of each channel's best candidate.


def _without_nan(values: tf.Tensor) -> tf.Tensor:
    return tf.where(is_nan(values), constant(-math.inf, values.dtype), values)


def _search(
    candidate: Callable[[Any, Any], Best],
    rows: Walk[Any],
    columns: Walk[Any],
    layout: Layout,
    floor: Best,
) -> Best:
    """`floor` is what a bin gives if nothing exceeds -inf. If it has no winners, none are kept."""
    keeps = tf.is_tensor(floor.winners)

    def visit(best: Best | None, y: Any, x: Any) -> Best:
        values, label = candidate(y, x)
        if best is None:
            return Best(values, layout.filled(label) if keeps else ())
        winners = tf.where(values > best.values, label, best.winners) if keeps else ()
        return Best(tf.maximum(best.values, values), winners)

    return fold(visit, rows, columns, lambda: tf.nest.map_structure(layout.filled, floor))


def _scatter(upstream: tf.Tensor, rows: tf.Tensor, layout: Layout) -> tf.Tensor:
    """Adds each channel of each bin to a row of its own."""
    shape = [layout.zero_row + 1, layout.depth]
    elements = rows * layout.depth + tf.range(layout.depth)
    return tf.reshape(add_at(upstream, elements, math.prod(shape)), shape)


def _numbered(walk: Walk[Stop]) -> Walk[tuple[Length, Stop]]:
    return Walk(walk.steps, lambda k: (k, walk.at(k)))


def of_cells(
    table: tf.Tensor,
    layout: Layout,
    rows: CellBins,
    columns: CellBins,
    argmax: bool,
    sliced: Callable[[int, int], tf.Tensor] | None = None,
) -> Best:
    """A cell's label is `y * W + x`. An empty bin gives 0 and -1.

    `sliced(i, j)` is a quicker way to cell `(i, j)` of every bin.
    """
    pixels = _without_nan(tf.stop_gradient(table))
    has_cells = (rows.end > rows.begin) & (columns.end > columns.begin)
    empty = select(~has_cells, tf.zeros([], table.dtype), -math.inf)

    def with_winners() -> Best:
        def candidate(y: tuple[int, tf.Tensor], x: tuple[int, tf.Tensor]) -> Best:
            cell = y[1] * layout.width + x[1]
            if sliced:
                return Best(_without_nan(sliced(y[0], x[0])), cell)
            return Best(read(pixels, layout.row_of(cell, has_cells)), tf.where(has_cells, cell, -1))

        floor = Best(empty, tf.where(has_cells, rows.begin * layout.width + columns.begin, -1))
        down, across = _numbered(rows.cells()), _numbered(columns.cells())
        return _search(candidate, down, across, layout, floor)

    def in_pairs() -> Best:
        """Half the steps, from a second table that has the larger of each pixel and the next."""
        following = tf.concat([pixels[layout.groups :], pixels[: layout.groups]], 0)
        both = tf.concat([pixels, tf.maximum(pixels, following)], 0)
        is_wide = has_cells & (columns.end - columns.begin > 1)
        second = tf.cast(is_wide, tf.int32) * (layout.zero_row + 1)

        def candidate(y: tf.Tensor, x: tf.Tensor) -> Best:
            return Best(read(both, layout.row_of(y * layout.width + x, has_cells) + second))

        return _search(candidate, rows.cells(), columns.pairs(), layout, Best(empty))

    # A graph does not know whether it will be differentiated, and searches again if it is.
    keeps = argmax or (tf.executing_eagerly() and is_wanted(table))
    best = with_winners() if keeps else in_pairs()

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        winners = (best if keeps else with_winners()).winners
        return _scatter(upstream, layout.row_of(winners, has_cells), layout)

    return best._replace(values=with_gradient(best.values, [table], gradient))


def of_samples(
    table: tf.Tensor, layout: Layout, rows: SampledBins, columns: SampledBins
) -> tf.Tensor:
    """A sample's label is the number of the step that came to it."""
    pixels, down, across = tf.stop_gradient(table), rows.samples(), columns.samples()

    def corners(y: Sample, x: Sample) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """The rows of the table that a sample reads, and their weights."""

        def ends(sample: Sample, bins: SampledBins) -> list[tuple[tf.Tensor, tf.Tensor]]:
            lo = tf.cast(sample.lo, tf.int32)
            return [
                (lo, 1 - sample.fraction),
                (tf.minimum(lo + 1, bins.axis.size - 1), sample.fraction),
            ]

        inside, sides = y.inside & x.inside, ends(x, columns)
        return [
            (layout.row_of(row * layout.width + column, inside), row_weight * column_weight)
            for row, row_weight in ends(y, rows)
            for column, column_weight in sides
        ]

    def search(winners: bool) -> Best:
        exact = rounded if winners else tf.identity  # Rounding decides only between near ties.

        def candidate(y: tuple[Length, Sample], x: tuple[Length, Sample]) -> Best:
            total, *terms = (exact(read(pixels, at) * weight) for at, weight in corners(y[1], x[1]))
            for term in terms:
                total = exact(total + term)
            return Best(_without_nan(total), y[0] * across.steps + x[0])

        floor = Best(rows.axis.scale - math.inf, tf.constant(0) if winners else ())
        return _search(candidate, _numbered(down), _numbered(across), layout, floor)

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        step = search(True).winners
        reads = corners(down.at(step // across.steps), across.at(step % across.steps))
        return tf.add_n(
            [
                _scatter(upstream * weight, tf.where(weight > 0, at, layout.zero_row), layout)
                for at, weight in reads
            ]
        )

    return with_gradient(search(False).values, [table], gradient)
