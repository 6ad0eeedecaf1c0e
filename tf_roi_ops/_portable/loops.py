"""Loops that are unrolled where they are short, so that XLA can fuse their steps."""

from collections.abc import Callable
from typing import Any, Generic, TypeAlias, TypeVar

import tensorflow as tf

MOST_UNROLLED = 16

Stop = TypeVar("Stop")
Length: TypeAlias = int | tf.Tensor


class Walk(Generic[Stop]):
    """Along one axis, all bins take `steps` steps together. `at(k)` says where they are."""

    def __init__(self, steps: Length, at: Callable[[Length], Stop]) -> None:
        self.steps, self.at = steps, at


def least(first: Length, second: Length) -> Length:
    static = isinstance(first, int) and isinstance(second, int)
    return min(first, second) if static else tf.minimum(first, second)


def longest(counts: tf.Tensor) -> tf.Tensor:
    """At least 1, also where there are no counts."""
    return tf.reduce_max(tf.concat([tf.reshape(tf.cast(counts, tf.int32), [-1]), [1]], 0))


def loop(goes_on: Callable[[Any, Any], Any], step: Callable[[Any, Any], Any], state: Any) -> Any:
    """`state = step(k, state)` for k from 0 on, while `goes_on(k, state)`."""

    def body(k: tf.Tensor, old: Any) -> Any:
        new = step(k, old)
        for after, before in zip(tf.nest.flatten(new), tf.nest.flatten(state), strict=True):
            after.set_shape(before.shape)
        return k + 1, new

    # One step at a time, or each would hold its own temporaries.
    return tf.while_loop(goes_on, body, (tf.constant(0), state), parallel_iterations=1)[1]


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
    if tf.executing_eagerly() or (
        unrolls and static and rows.steps * columns.steps <= MOST_UNROLLED
    ):
        state, stops = (
            None if unrolls else start(),
            [columns.at(k) for k in range(int(columns.steps))],
        )
        for row in map(rows.at, range(int(rows.steps))):
            for column in stops:
                state = visit(state, row, column)
        return state

    def step(k: tf.Tensor, state: Any) -> Any:
        row = k // columns.steps
        return visit(state, rows.at(row), columns.at(k - row * columns.steps))

    steps = rows.steps * columns.steps
    return loop(lambda k, _: k < steps, step, start())
