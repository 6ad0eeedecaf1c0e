"""Loops that are unrolled where they are short, so that XLA can fuse their steps."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, TypeAlias, TypeVar

import tensorflow as tf

from tf_roi_ops._portable import context

MOST_UNROLLED = 16

Stop = TypeVar("Stop")
Length: TypeAlias = int | tf.Tensor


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
    static = isinstance(rows.steps, int) and isinstance(columns.steps, int)
    is_short = static and rows.steps * columns.steps <= MOST_UNROLLED
    if tf.executing_eagerly() or (unrolls and is_short):
        down, across = (
            range(walk.steps if static else int(longest(walk.steps))) for walk in (rows, columns)
        )
        state, stops = None if unrolls else start(), list(map(columns.at, across))
        for row in map(rows.at, down):
            for column in stops:
                with _after(state):
                    state = visit(state, row, column)
        return state

    def step(k: tf.Tensor, state: Any) -> Any:
        row = k // columns.steps
        return visit(state, rows.at(row), columns.at(k - row * columns.steps))

    steps = longest(rows.steps * columns.steps)
    return loop(lambda k, _: k < steps, step, start())
