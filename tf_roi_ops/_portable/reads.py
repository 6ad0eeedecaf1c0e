"""Weighted sums of rows of a table.

The sum over everything of `table[rows] * shares * upstream` is linear in each of its three factors.
Its gradients by them are `read`, `spread` and `dots`, which are thus one another's gradients.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.gradients import capture, is_wanted, type_of_sums, with_gradient
from tf_roi_ops._core.loops import AxisLoop, Length, add_up, fold

_ONCE: AxisLoop[Any] = AxisLoop(1, lambda _: None)


@dataclass(frozen=True)
class Reads:
    rows: tf.Tensor  # [steps, sums], like the shares.
    steps: Length
    table_shape: tuple[Length, Length]
    sums: Length

    def read(self, table: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
        pixels, weights = tf.stop_gradient(table), tf.stop_gradient(shares)

        def add(total: tf.Tensor | None, k: Length, _: None) -> tf.Tensor:
            rows = tf.gather(self.rows, k)
            if total is not None and context.target().format == "litert":
                rows += tf.minimum(tf.size(total), 0)  # Or it holds the reads of all steps at once.
            term = tf.gather(pixels, rows) * tf.expand_dims(tf.gather(weights, k), 1)
            return term if total is None else total + term

        def zeros() -> tf.Tensor:
            return tf.zeros([self.sums, self.table_shape[1]], table.dtype)

        return self._tied(
            add_up(add, self._walk(), _ONCE, zeros),
            (table, lambda own, upstream: own.spread(upstream, capture(shares))),
            (shares, lambda own, upstream: own.dots(capture(table), upstream)),
        )

    def spread(self, upstream: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
        values, weights = tf.stop_gradient(upstream), tf.stop_gradient(shares)

        def add(total: tf.Tensor, k: Length, _: None) -> tf.Tensor:
            if values.shape[1] == 0:  # TensorFlow refuses to scatter empty rows.
                return total
            rows, weight = (tf.expand_dims(tf.gather(x, k), 1) for x in (self.rows, weights))
            return tf.tensor_scatter_nd_add(total, rows, tf.cast(values * weight, total.dtype))

        def zeros() -> tf.Tensor:
            return tf.zeros(self.table_shape, type_of_sums(values.dtype))

        return self._tied(
            tf.cast(fold(add, self._walk(), _ONCE, zeros, False), values.dtype),
            (upstream, lambda own, table: own.read(table, capture(shares))),
            (shares, lambda own, table: own.dots(table, capture(upstream))),
        )

    def dots(self, table: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
        pixels, values = tf.stop_gradient(table), tf.stop_gradient(upstream)

        def note(dots: tf.Tensor, k: Length, _: None) -> tf.Tensor:
            dot = tf.reduce_sum(tf.gather(pixels, tf.gather(self.rows, k)) * values, 1)
            return tf.tensor_scatter_nd_update(dots, [[k]], tf.expand_dims(dot, 0))

        return self._tied(
            fold(note, self._walk(), _ONCE, lambda: tf.zeros_like(self.rows, values.dtype), False),
            (table, lambda own, shares: own.spread(capture(upstream), shares)),
            (upstream, lambda own, shares: own.read(capture(table), shares)),
        )

    def _walk(self) -> AxisLoop[Length]:
        return AxisLoop(self.steps, lambda k: k)

    def _tied(
        self, result: tf.Tensor, *inputs: tuple[tf.Tensor, Callable[["Reads", tf.Tensor], Any]]
    ) -> tf.Tensor:
        wanted = [is_wanted(tensor) for tensor, _ in inputs]

        def gradients(upstream: tf.Tensor) -> list[tf.Tensor | None]:
            own = replace(self, **capture(vars(self)))
            return [
                gradient(own, upstream) if is_asked else None
                for (_, gradient), is_asked in zip(inputs, wanted, strict=True)
            ]

        return with_gradient(result, [tensor for tensor, _ in inputs], gradients)
