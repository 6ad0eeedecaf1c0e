"""Loops that are unrolled where they are short, so that XLA can fuse their steps."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeAlias, TypeVar

import tensorflow as tf

from tf_roi_ops._portable import context
from tf_roi_ops._portable.arithmetic import constant, is_nan

MOST_UNROLLED = 16
BLOCK = 64  # Terms of a long sum that are added plainly.

Stop = TypeVar("Stop")
Length: TypeAlias = int | tf.Tensor
Stops: TypeAlias = Callable[[Any], tuple[Any, Any]]  # Of a row and a column, in a given step.


class Walk(Generic[Stop]):
    """Along one axis, `at(k)` says where the bins are in step k. Steps to spare do no harm."""

    def __init__(self, steps: Length, at: Callable[[Length], Stop]) -> None:
        self.steps, self.at = steps, at  # One number, or one for each box.


def least(first: Length, second: Length) -> Length:
    static = isinstance(first, int) and isinstance(second, int)
    return min(first, second) if static else tf.minimum(first, second)


def longest(counts: tf.Tensor) -> tf.Tensor:
    """At least 1, also where there are no counts."""
    return tf.reduce_max(tf.concat([tf.reshape(tf.cast(counts, tf.int32), [-1]), [1]], 0))


def longest_of_each(counts: tf.Tensor) -> tf.Tensor:
    """From the counts of bins, that of each box: `[R, 1, 1, 1]`, and at least 1."""
    return tf.maximum(tf.reduce_max(tf.cast(counts, tf.int32), [1, 2], keepdims=True), 1)


def loop(goes_on: Callable[[Any, Any], Any], step: Callable[[Any, Any], Any], state: Any) -> Any:
    """`state = step(k, state)` for k from 0 on, while `goes_on(k, state)`."""

    def body(k: tf.Tensor, old: Any) -> Any:
        new = step(k, old)
        for after, before in zip(tf.nest.flatten(new), tf.nest.flatten(state), strict=True):
            after.set_shape(before.shape)
        return k + 1, new

    # One step at a time, or each would hold its own temporaries.
    return tf.while_loop(goes_on, body, (tf.constant(0), state), parallel_iterations=1)[1]


def _after(state: Any) -> AbstractContextManager[Any]:
    """TensorFlow would start all unrolled steps at once, and hold the temporaries of each."""
    if context.in_xla() or context.target().format in ("litert", "onnx"):
        return nullcontext()
    return tf.control_dependencies([x for x in tf.nest.flatten(state) if x is not None])


def _in_order(rows: Walk[Stop], columns: Walk[Stop], unrolls: bool) -> tuple[Length, Stops]:
    """The number of steps, which is an int if Python should take them, and the stops of each."""
    static = isinstance(rows.steps, int) and isinstance(columns.steps, int)
    is_short = static and rows.steps * columns.steps <= MOST_UNROLLED
    if tf.executing_eagerly() or (unrolls and is_short):
        down, across = (
            [walk.at(k) for k in range(walk.steps if static else int(longest(walk.steps)))]
            for walk in (rows, columns)
        )
        return len(down) * len(across), lambda k: (down[k // len(across)], across[k % len(across)])

    def stops(k: Length) -> tuple[Stop, Stop]:
        row = k // columns.steps
        return rows.at(row), columns.at(k - row * columns.steps)

    return longest(rows.steps * columns.steps), stops


def _repeat(steps: Length, step: Callable[[Any, Any], Any], state: Any) -> Any:
    if not isinstance(steps, int):
        return loop(lambda k, _: k < steps, step, state)
    for k in range(steps):
        with _after(state):
            state = step(k, state)
    return state


def fold(
    visit: Callable[[Any, Stop, Stop], Any],
    rows: Walk[Stop],
    columns: Walk[Stop],
    start: Callable[[], Any],
    unrolls: bool = True,
) -> Any:
    """`state = visit(state, row, column)` in row-major order.

    Unrolled, it saves a pass by starting from None, if `unrolls`. A loop starts from `start()`.
    """
    steps, stops = _in_order(rows, columns, unrolls)
    first = None if unrolls and isinstance(steps, int) else start()
    return _repeat(steps, lambda k, state: visit(state, *stops(k)), first)


def add_up(
    add: Callable[[Any, Stop, Stop], tf.Tensor],
    rows: Walk[Stop],
    columns: Walk[Stop],
    zeros: Callable[[], tf.Tensor],
    unrolls: bool = True,
) -> tf.Tensor:
    """`fold` for a sum of any length, which is taken as in cc/kernels/common/long_sum.h."""
    steps, stops = _in_order(rows, columns, unrolls)

    def block(first: Length, start: tf.Tensor | None) -> tf.Tensor:
        count = least(steps - first, BLOCK)
        return _repeat(count, lambda k, total: add(total, *stops(first + k)), start)

    def add_block(k: Length, state: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        before, shortfall = state
        wanted = block(k * BLOCK, shortfall)
        total = before + wanted
        shortfall = wanted - (total - before)
        return total, tf.where(is_nan(shortfall), constant(0, total.dtype), shortfall)

    if isinstance(steps, int) and steps <= BLOCK:
        return block(0, None if unrolls else zeros())
    return _repeat((steps - 1) // BLOCK + 1, add_block, (zeros(),) * 2)[0]
