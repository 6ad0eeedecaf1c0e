"""`linear_assignment` from built-in ops, by the method and the arithmetic of assignment/op.h.

All B images add a row together. Each has n rows and m columns.
"""

import math
from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._core.arithmetic import as_float32, clip, select
from tf_roi_ops._core.loops import Length, loop, max_trip_count
from tf_roi_ops._core.shapes import MAX_INDEX, Shapes

MAX_PAIRS = 8192


class Matching(NamedTuple):
    u: tf.Tensor  # [B, n], the duals of the rows.
    v: tf.Tensor  # [B, m]
    column_of: tf.Tensor  # [B, n], or -1.
    row_of: tf.Tensor  # [B, m], or -1.


class Search(NamedTuple):
    """The state of Dijkstra's search from a new row."""

    distance: tf.Tensor  # [B, m], like the next two.
    predecessor: tf.Tensor
    is_closed: tf.Tensor
    row: tf.Tensor  # [B, 1], like all that follows. The row to go on from, or -1 at the end.
    reach: tf.Tensor  # The distance of the last column.
    base: tf.Tensor  # That, less the dual of `row`.
    end: tf.Tensor  # The column that ends the path: a free one, or else that of the row to drop.
    change: tf.Tensor  # What dropping that row does to the total.


def linear_assignment(costs: tf.Tensor, valid: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    shapes = Shapes("linear_assignment")
    leading = [f"B{axis}" for axis in range(shapes.rank("costs", costs) - 2)]
    costs = shapes.input("costs", costs, *leading, "Q", "T")
    # The search counts its targets, so each byte must be 0 or 1 on a CPU too.
    valid = shapes.input("valid", as_float32(valid) > 0.5, *leading, "T")
    sides = [-1 if (n := shapes.static(axis)) is None else n for axis in "QT"]
    rule = f"the shorter side of costs must be at most {MAX_PAIRS} and the longer {MAX_INDEX}"
    shapes.require(
        min(sides) <= MAX_PAIRS and max(sides) <= MAX_INDEX, rule, "{} x {}".format(*sides)
    )
    shapes.indexed("costs", [*leading, "Q", "T"])
    images, (queries, targets) = shapes.size(*leading), shapes.of("Q", "T")
    if shapes.is_empty(*leading, "Q", "T"):
        found = [tf.fill(shapes.of(*leading, axis), -1) for axis in "QT"]
    else:
        valid = tf.reshape(valid, [images, targets])
        costs = _cleaned(tf.reshape(costs, [images, queries, targets]), tf.expand_dims(valid, 1))
        found = _solve_either_way(_capped(costs), valid, images, queries, targets)
    indices, of_targets = (
        shapes.shaped(tf.reshape(x, shapes.of(*leading, axis)), *leading, axis)
        for x, axis in zip(found, "QT", strict=True)
    )
    return indices, of_targets


def _cleaned(costs: tf.Tensor, valid: tf.Tensor) -> tf.Tensor:
    """In float64, and infinite where a pair is forbidden. See `CleanCost`."""
    least = 2.0**-900 if costs.dtype == tf.float64 else 2.0**-126
    costs = tf.cast(costs, tf.float64)
    size = tf.abs(costs)
    costs = select(size >= least, clip(costs, -(2.0**1000), 2.0**1000), 0)
    return select(valid & (size < math.inf), costs, math.inf)


def _capped(costs: tf.Tensor) -> tf.Tensor:
    """Cuts a huge cost down to a size that leaves the others their digits. See `LargestSizes`."""

    def largest(sizes: tf.Tensor, below: tf.Tensor | float) -> tf.Tensor:
        padded = tf.pad(select(sizes < below, sizes, 0), [[0, 0], [0, 1], [0, 1]])  # Never empty.
        return tf.reduce_max(padded, [1, 2], keepdims=True)

    first = largest(tf.abs(costs), math.inf)
    second = largest(tf.abs(costs), first)
    cap = tf.where(second > 0, second * (4 * MAX_PAIRS), first)
    return select(costs < math.inf, clip(costs, -cap, cap), math.inf)


def _solve_either_way(
    costs: tf.Tensor, valid: tf.Tensor, images: Length, queries: Length, targets: Length
) -> list[tf.Tensor]:
    """Each query's target and each target's query. An image takes part in one of two searches."""
    counts = tf.reduce_sum(tf.cast(valid, tf.int32), 1, keepdims=True)
    by_targets = counts < queries  # [B, 1]
    of_targets = _solve(
        tf.transpose(costs, [0, 2, 1]), valid & by_targets, images, targets, queries
    )
    if isinstance(queries, int) and isinstance(targets, int) and targets < queries:
        return [of_targets.row_of, of_targets.column_of]
    of_queries = _solve(costs, ~by_targets & tf.fill([queries], True), images, queries, targets)
    # An image has only -1 in the results of the search that it stayed out of.
    return [
        tf.maximum(of_targets.row_of, of_queries.column_of),
        tf.maximum(of_targets.column_of, of_queries.row_of),
    ]


def _solve(
    costs: tf.Tensor, to_add: tf.Tensor, images: Length, rows: Length, columns: Length
) -> Matching:
    """Adds those rows of `[B, n, m]` costs that `to_add`, `[B, n]`, marks."""
    table = tf.reshape(costs, [images * rows, columns])
    row_numbers, column_numbers = (tf.expand_dims(tf.range(n), 0) for n in (rows, columns))
    image_numbers = tf.expand_dims(tf.range(images), 1)

    def at(values: tf.Tensor, count: Length, places: tf.Tensor) -> tf.Tensor:
        """Gathers from each image's `count` values. A place of -1 gives any of them."""
        return tf.gather(tf.reshape(values, [-1]), image_numbers * count + tf.maximum(places, 0))

    turns = tf.cumsum(tf.cast(to_add, tf.int32), 1) * tf.cast(to_add, tf.int32)  # Counted from 1.

    def add_row(turn: tf.Tensor, so_far: Matching) -> Matching:
        u, v, column_of, row_of = so_far
        is_next = tf.cast(tf.equal(turns, turn + 1), tf.int32)
        start = (
            tf.reduce_sum(is_next * (row_numbers + 1), 1, keepdims=True) - 1
        )  # Or -1: it is done.

        def step(_: tf.Tensor, old: Search) -> Search:
            own = tf.gather(table, tf.reshape(image_numbers * rows + tf.maximum(old.row, 0), [-1]))
            through = select((old.row >= 0) & ~old.is_closed, own + old.base - v, math.inf)
            distance = tf.minimum(through, old.distance)
            of_open = select((old.row >= 0) & ~old.is_closed, distance, math.inf)
            nearest = tf.reduce_min(of_open, 1, keepdims=True)
            rank = column_numbers + tf.cast(row_of >= 0, tf.int32) * columns  # Free columns first.
            best = tf.reduce_min(
                tf.where(tf.equal(of_open, nearest), rank, 2 * columns), 1, keepdims=True
            )
            is_reached = nearest < math.inf
            is_taken = is_reached & (best >= columns)
            column = tf.where(best >= columns, best - columns, best)
            row = tf.where(is_taken, at(row_of, columns, column * tf.cast(is_taken, tf.int32)), -1)
            reach = tf.where(is_reached, select(is_reached, nearest, 0), old.reach)
            base = reach - at(u, rows, row)
            is_end = is_reached & (~is_taken | (base < old.change))
            return Search(
                distance,
                tf.where(through < old.distance, old.row, old.predecessor),
                old.is_closed | (is_taken & tf.equal(column_numbers, column)),
                row,
                reach,
                base,
                tf.where(is_end, column, old.end),
                tf.where(is_end, base, old.change),
            )

        zero, none = tf.zeros([images, 1], tf.float64), tf.fill([images, 1], -1)
        first = Search(v + math.inf, row_of, row_of < -1, start, zero, zero, none, zero)
        search = loop(lambda _, state: tf.reduce_any(state.row >= 0), step, first)

        slack = select(search.is_closed, search.reach - search.distance, 0)  # [B, m]
        u += select(column_of >= 0, at(slack, columns, column_of), 0)
        u += select(tf.equal(row_numbers, start), search.reach, 0)
        # If the path ends at a column that has an owner, that row is dropped.
        column_of = tf.where(tf.equal(column_of, search.end), -1, column_of)

        def flip(_: tf.Tensor, state: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, ...]:
            column, column_of, row_of = state
            row = tf.where(column >= 0, at(search.predecessor, columns, column), -1)
            return (
                tf.where(column >= 0, at(column_of, rows, row), -1),
                tf.where(tf.equal(row_numbers, row), column, column_of),
                tf.where(tf.equal(column_numbers, column), row, row_of),
            )

        path = loop(
            lambda _, state: tf.reduce_any(state[0] >= 0), flip, (search.end, column_of, row_of)
        )
        return Matching(u, v - slack, *path[1:])

    empty = Matching(
        *(tf.zeros([images, n], tf.float64) for n in (rows, columns)),
        *(tf.fill([images, n], -1) for n in (rows, columns)),
    )
    last_turn = (max_trip_count(turns + 1) - 1) * tf.minimum(columns, 1)
    return loop(lambda turn, _: turn < last_turn, add_row, empty)
