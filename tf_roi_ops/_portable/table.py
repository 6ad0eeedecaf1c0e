"""All maps of a call as one table, with a row for each pixel and a last row of zeros.

A bin that has nothing to read in some step reads the zeros. A weight of 0 would not do: it lets an
infinite pixel through as NaN. Position-sensitive maps have a row for each group of each pixel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._portable.gradients import reshape
from tf_roi_ops._portable.loops import Length


def table_of(
    maps: Sequence[tf.Tensor], cells: Sequence[Length], depth: Length, groups: int
) -> tf.Tensor:
    """In the type of the sums. Each map has `cells` pixels, of `depth` channels for each group."""
    real = tf.float64 if maps[0].dtype == tf.float64 else tf.float32
    parts = []
    for features, count in zip(maps, cells, strict=True):
        rows = tf.cast(features, real)
        if groups > 1:
            rows = tf.transpose(reshape(rows, [count, depth, groups]), [0, 2, 1])
        parts.append(reshape(rows, [count * groups, depth]))
    return tf.concat([*parts, tf.zeros([1, depth], real)], 0)


class Layout(NamedTuple):
    """Where the bins `[R, h, w, 1]` find their pixels. Every tensor broadcasts to that shape."""

    first_row: tf.Tensor  # Of the bin's image and group.
    width: Length  # Of the bin's map.
    groups: int
    zero_row: Length
    shape: Sequence[Length]  # Of the result.

    @property
    def depth(self) -> Length:
        return self.shape[3]

    def filled(self, value: tf.Tensor) -> tf.Tensor:
        """Best from a value that depends on the input, or an exported file may store the result."""
        return tf.broadcast_to(value, self.shape)

    def row_of(self, cell: tf.Tensor, reads: tf.Tensor) -> tf.Tensor:
        """A cell is `y * width + x`."""
        offset = cell * self.groups if self.groups > 1 else cell
        return tf.where(reads, self.first_row + offset, self.zero_row)


def read(table: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    return tf.gather(table, tf.squeeze(rows, 3))
