"""The maximum of each bin's bilinear samples."""

import math

import tensorflow as tf

from tf_roi_ops._core.arithmetic import fusion_barrier
from tf_roi_ops._core.gradients import with_gradient
from tf_roi_ops._core.loops import Length
from tf_roi_ops._maps.maximum import Best, numbered, scatter_to_winners, search_maximum, without_nan
from tf_roi_ops._maps.table import BinLayout, read
from tf_roi_ops._ops.roi.portable.samples import Sample, SampledBins


def maximum_of_samples(
    table: tf.Tensor, layout: BinLayout, rows: SampledBins, columns: SampledBins
) -> tf.Tensor:
    """The maxima, `[R, h, w, depth]`.

    The gradient searches again and notes the iteration that found each winner, which gives its four
    pixels.
    """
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
        exact = (
            fusion_barrier if winners else tf.identity
        )  # Rounding decides only between near ties.

        def candidate(y: tuple[Length, Sample], x: tuple[Length, Sample]) -> Best:
            total, *terms = (exact(read(pixels, at) * weight) for at, weight in corners(y[1], x[1]))
            for term in terms:
                total = exact(total + term)
            return Best(without_nan(total), y[0] * across.steps + x[0])

        floor = Best(rows.axis.scale - math.inf, tf.constant(0) if winners else ())
        return search_maximum(candidate, numbered(down), numbered(across), layout, floor)

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        step = search(True).winners
        reads = corners(down.at(step // across.steps), across.at(step % across.steps))
        return tf.add_n(
            [
                scatter_to_winners(
                    upstream * weight, tf.where(weight > 0, at, layout.zero_row), layout
                )
                for at, weight in reads
            ]
        )

    return with_gradient(search(False).values, [table], gradient)
