"""All maps of a call as one table, with a row for each pixel and a last row of zeros.

A gather from that table then serves any level of a pyramid and any image. A bin that has nothing to
read in some iteration reads the zeros. A weight of 0 would not do: it lets an infinite pixel
through as NaN. Position-sensitive maps have a row for each group of each pixel.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import real_type
from tf_roi_ops._core.gradients import reshape, type_of_sums
from tf_roi_ops._core.loops import AxisLoop, Length, add_up, fold


def table_of(
    maps: Sequence[tf.Tensor], cells: Sequence[Length], depth: Length, groups: int
) -> tf.Tensor:
    """Joins maps into `[sum(cells) * groups + 1, depth]`, in float32 or float64.

    Each map has `cells` pixels in all its images, with `depth` channels for each group.
    """
    real = real_type(maps[0])
    parts = []
    for features, count in zip(maps, cells, strict=True):
        rows = tf.cast(features, real)
        if groups > 1:
            rows = tf.transpose(reshape(rows, [count, depth, groups]), [0, 2, 1])
        parts.append(reshape(rows, [count * groups, depth]))
    return tf.concat([*parts, tf.zeros([1, depth], real)], 0)


class BinLayout(NamedTuple):
    """Where the bins `[R, h, w, 1]` find their pixels. Every tensor broadcasts to that shape."""

    first_row: tf.Tensor  # The row of pixel 0 of the bin's image and group.
    width: Length  # The width of the bin's map.
    groups: int
    zero_row: Length
    shape: Sequence[Length]  # The result's: [R, h, w, depth].

    @property
    def depth(self) -> Length:
        return self.shape[3]

    def filled(self, value: tf.Tensor) -> tf.Tensor:
        """Broadcasts a value to the shape of the result.

        The value should depend on the input, or an exported file may store the whole result.
        """
        if not context.target().has_quick_gathers:  # LiteRT's ADD is 30 times as fast.
            for_each_bin = value + tf.zeros([*self.shape[:3], 1], value.dtype)
            return for_each_bin + tf.zeros([self.depth], value.dtype)
        return tf.broadcast_to(value, self.shape)

    def row_of(self, cell: tf.Tensor, reads: tf.Tensor) -> tf.Tensor:
        """The row of the pixel `cell` (`y * width + x`), or of zeros where `reads` is false."""
        offset = cell * self.groups if self.groups > 1 else cell
        return tf.where(reads, self.first_row + offset, self.zero_row)


def read(table: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """From rows of `[R, h, w, 1]`, the pixels `[R, h, w, depth]`."""
    return tf.gather(table, tf.squeeze(rows, 3))


# From the positions of two loops to rows of the table, `[...]`, and their weights, `[..., 1]`.
Taps: TypeAlias = Callable[[Any, Any], tuple[tf.Tensor, tf.Tensor]]
Loops: TypeAlias = tuple[AxisLoop[Any], AxisLoop[Any]]


def gather_sum(
    table: tf.Tensor, loops: Loops, taps: Taps, zeros: Callable[[], tf.Tensor]
) -> tf.Tensor:
    """The sum of `table[rows] * weights` over both loops, `[..., depth]`. It has no gradient."""
    pixels = tf.stop_gradient(table)

    def add(total: tf.Tensor | None, y: Any, x: Any) -> tf.Tensor:
        rows, weights = taps(y, x)
        if total is not None and not context.target().has_quick_gathers:
            # A false dependency on the last iteration, or LiteRT holds the gathers of all at once.
            rows += tf.minimum(tf.size(total), 0)
        term = tf.gather(pixels, rows) * weights
        return term if total is None else total + term

    return add_up(add, *loops, zeros)


def scatter_sum(
    upstream: tf.Tensor, loops: Loops, taps: Taps, shape: Sequence[Length]
) -> tf.Tensor:
    """The transpose of `gather_sum`, into a table of `shape`. It has no gradient."""
    values = tf.stop_gradient(upstream)

    def add(total: tf.Tensor, y: Any, x: Any) -> tf.Tensor:
        if values.shape[-1] == 0:  # TensorFlow refuses to scatter empty rows.
            return total
        rows, weights = taps(y, x)
        terms = tf.cast(values * weights, total.dtype)
        return tf.tensor_scatter_nd_add(total, tf.expand_dims(rows, -1), terms)

    zeros = partial(tf.zeros, shape, type_of_sums(values.dtype))
    return tf.cast(fold(add, *loops, zeros, unrolls=False), values.dtype)
