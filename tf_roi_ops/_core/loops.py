"""The loops of the portable ops.

They are unrolled where they are short, so that XLA can fuse them.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeAlias, TypeVar

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arithmetic import constant, is_nan

MAX_UNROLLED = 16
BLOCK_SIZE = 64  # Terms of a long sum that are added without compensation.
# An eager step takes 30 times as long as one in a graph. A loop that is still going after this many
# has cost as much as tracing does, and its other steps run as a graph.
EAGER_STEPS = 64

Position = TypeVar("Position")
Length: TypeAlias = int | tf.Tensor
Positions: TypeAlias = Callable[[Any], tuple[Any, Any]]  # From an iteration to its row and column.


class AxisLoop(Generic[Position]):
    """A loop along one axis that all boxes run together. `at(k)` is their position in iteration k.

    All boxes run to the largest trip count. For a box that has finished, the extra iterations have
    zero weight or repeat its last position.
    """

    def __init__(self, steps: Length, at: Callable[[Length], Position]) -> None:
        self.steps, self.at = steps, at  # `steps` is one trip count, or one for each box.


def min_length(first: Length, second: Length) -> Length:
    static = isinstance(first, int) and isinstance(second, int)
    return min(first, second) if static else tf.minimum(first, second)


def max_length(first: Length, second: int) -> Length:
    return max(first, second) if isinstance(first, int) else tf.maximum(first, second)


def max_trip_count(counts: tf.Tensor) -> tf.Tensor:
    """The largest of `counts`. It is at least 1, also where there are none."""
    return tf.reduce_max(tf.concat([tf.reshape(tf.cast(counts, tf.int32), [-1]), [1]], 0))


def trip_count_of_each_box(counts: tf.Tensor) -> tf.Tensor:
    """From the counts of bins, `[R, h, w, 1]`, the largest of each box and at least 1."""
    return tf.maximum(tf.reduce_max(tf.cast(counts, tf.int32), [1, 2], keepdims=True), 1)


def loop(condition: Callable[[Any, Any], Any], step: Callable[[Any, Any], Any], state: Any) -> Any:
    """`state = step(k, state)` for k from 0 on, while `condition(k, state)`. It has no gradient."""
    if not context.target().has_loops:
        raise context.NoStandardFormError

    def body(k: tf.Tensor, old: Any) -> Any:
        new = step(k, old)
        for after, before in zip(tf.nest.flatten(new), tf.nest.flatten(state), strict=True):
            after.set_shape(before.shape)
        return k + 1, new

    def run(goes_on: Callable[[Any, Any], Any], start: Any) -> Any:
        # One step at a time, or each would hold its own temporaries.
        return tf.while_loop(goes_on, body, start, parallel_iterations=1)

    so_far = tf.constant(0), state
    if not tf.executing_eagerly():
        # Inside a branch or a loop, TensorFlow would try to differentiate it, which XLA refuses.
        return tf.nest.map_structure(tf.stop_gradient, run(condition, so_far)[1])
    so_far = run(lambda k, old: int(k) < EAGER_STEPS and condition(k, old), so_far)
    if int(so_far[0]) < EAGER_STEPS:
        return so_far[1]
    rest = tf.function(lambda: run(condition, so_far)[1], autograph=False)
    return rest.get_concrete_function()()  # A plain call would warn of retracing.


def _after(state: Any) -> AbstractContextManager[Any]:
    """Makes an unrolled iteration wait for the one before.

    TensorFlow would otherwise start all of them at once, and hold the temporaries of each.
    """
    if context.in_xla() or not context.target().is_tensorflow:
        return nullcontext()
    return tf.control_dependencies([x for x in tf.nest.flatten(state) if x is not None])


def _flatten(
    rows: AxisLoop[Position], columns: AxisLoop[Position], unrolls: bool
) -> tuple[Length, Positions]:
    """Joins two nested loops into one.

    Returns its trip count, which is an int if Python should unroll it, and a function that gives
    the row and the column of an iteration.
    """
    static = isinstance(rows.steps, int) and isinstance(columns.steps, int)
    is_short = static and rows.steps * columns.steps <= MAX_UNROLLED
    if tf.executing_eagerly() or (unrolls and is_short):
        down, across = (
            [axis.at(k) for k in range(axis.steps if static else int(max_trip_count(axis.steps)))]
            for axis in (rows, columns)
        )
        return len(down) * len(across), lambda k: (down[k // len(across)], across[k % len(across)])

    def positions(k: Length) -> tuple[Position, Position]:
        row = k // columns.steps
        return rows.at(row), columns.at(k - row * columns.steps)

    return max_trip_count(rows.steps * columns.steps), positions


def _repeat(steps: Length, step: Callable[[Any, Any], Any], state: Any) -> Any:
    if not isinstance(steps, int):
        return loop(lambda k, _: k < steps, step, state)
    for k in range(steps):
        with _after(state):
            state = step(k, state)
    return state


def fold(
    visit: Callable[[Any, Position, Position], Any],
    rows: AxisLoop[Position],
    columns: AxisLoop[Position],
    start: Callable[[], Any],
    unrolls: bool = True,
) -> Any:
    """Runs `state = visit(state, row, column)` over two nested loops, in row-major order.

    The first state is `start()`. If the loops are unrolled it is None instead, which saves a pass
    over the result. With `unrolls=False`, a graph always gets a real loop.
    """
    steps, positions = _flatten(rows, columns, unrolls)
    first = None if unrolls and isinstance(steps, int) else start()
    return _repeat(steps, lambda k, state: visit(state, *positions(k)), first)


def add_up(
    add: Callable[[Any, Position, Position], tf.Tensor],
    rows: AxisLoop[Position],
    columns: AxisLoop[Position],
    zeros: Callable[[], tf.Tensor],
    unrolls: bool = True,
) -> tf.Tensor:
    """`fold` for a sum of any length.

    `add(total, row, column)` returns the total with one more term.

    Blocks of terms are summed without compensation, and their totals by Kahan's method, as in
    cc/kernels/common/long_sum.h.
    """
    steps, positions = _flatten(rows, columns, unrolls)

    def block(first: Length, start: tf.Tensor | None) -> tf.Tensor:
        count = min_length(steps - first, BLOCK_SIZE)
        return _repeat(count, lambda k, total: add(total, *positions(first + k)), start)

    def add_block(k: Length, state: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        before, shortfall = state
        wanted = block(k * BLOCK_SIZE, shortfall)
        total = before + wanted
        shortfall = wanted - (total - before)
        return total, tf.where(is_nan(shortfall), constant(0, total.dtype), shortfall)

    if isinstance(steps, int) and steps <= BLOCK_SIZE:
        return block(0, None if unrolls else zeros())
    return _repeat((steps - 1) // BLOCK_SIZE + 1, add_block, (zeros(),) * 2)[0]
