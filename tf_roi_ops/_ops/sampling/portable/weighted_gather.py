"""Weighted sums of rows of a table, with derivatives of any order.

The sum over everything of `table[rows] * weights * upstream` is linear in each of its three
factors. Its gradients by them are `sum`, `scatter` and `dots`, which are thus one another's
gradients.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import tensorflow as tf

from tf_roi_ops._core.gradients import capture, is_wanted, with_gradient
from tf_roi_ops._core.loops import AxisLoop, Length, fold
from tf_roi_ops._maps.table import Loops, Taps, gather_sum, scatter_sum


@dataclass(frozen=True)
class WeightedGather:
    rows: tf.Tensor  # [terms, S], like the weights: the rows that each of S sums reads.
    terms: Length
    table_shape: tuple[Length, Length]  # (rows, depth)
    sums: Length

    def sum(self, table: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """The sums, `[S, depth]`."""
        zeros = partial(tf.zeros, [self.sums, self.table_shape[1]], table.dtype)
        return self._with_gradients(
            gather_sum(table, self._loops(), self._taps(weights), zeros),
            (table, lambda own, upstream: own.scatter(upstream, capture(weights))),
            (weights, lambda own, upstream: own.dots(capture(table), upstream)),
        )

    def scatter(self, upstream: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """The gradient by the table."""
        return self._with_gradients(
            scatter_sum(upstream, self._loops(), self._taps(weights), self.table_shape),
            (upstream, lambda own, table: own.sum(table, capture(weights))),
            (weights, lambda own, table: own.dots(table, capture(upstream))),
        )

    def dots(self, table: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
        """The gradient by the weights, `[terms, S]`."""
        pixels, values = tf.stop_gradient(table), tf.stop_gradient(upstream)

        def set_row(dots: tf.Tensor, k: Length, _: None) -> tf.Tensor:
            dot = tf.reduce_sum(tf.gather(pixels, tf.gather(self.rows, k)) * values, 1)  # [S]
            return tf.tensor_scatter_nd_update(dots, [[k]], tf.pad(dot[None], spare))

        spare = [[0, 0], [1, 0]]  # One more column, as TensorFlow refuses to scatter an empty row.
        zeros = partial(tf.pad, tf.zeros_like(self.rows, values.dtype), spare)
        return self._with_gradients(
            fold(set_row, *self._loops(), zeros, unrolls=False)[:, 1:],
            (table, lambda own, weights: own.scatter(capture(upstream), weights)),
            (upstream, lambda own, weights: own.sum(capture(table), weights)),
        )

    def _loops(self) -> Loops:
        return AxisLoop(self.terms, lambda k: k), AxisLoop(1, lambda _: None)

    def _taps(self, weights: tf.Tensor) -> Taps:
        stopped = tf.stop_gradient(weights)
        return lambda k, _: (tf.gather(self.rows, k), tf.expand_dims(tf.gather(stopped, k), 1))

    def _with_gradients(
        self,
        result: tf.Tensor,
        *inputs: tuple[tf.Tensor, Callable[["WeightedGather", tf.Tensor], Any]],
    ) -> tf.Tensor:
        """Attaches a gradient function for each input. Only those that are wanted get called."""
        wanted = [is_wanted(tensor) for tensor, _ in inputs]

        def gradients(upstream: tf.Tensor) -> list[tf.Tensor | None]:
            own = replace(self, **capture(vars(self)))
            return [
                gradient(own, upstream) if is_asked else None
                for (_, gradient), is_asked in zip(inputs, wanted, strict=True)
            ]

        return with_gradient(result, [tensor for tensor, _ in inputs], gradients)
