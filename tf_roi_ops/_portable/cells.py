"""Bins of whole pixels along one axis: RoIPool's, or the windows of max pooling."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._portable.arithmetic import clip, divide, round_away, rounded
from tf_roi_ops._portable.loops import Length, Walk, longest_of_each
from tf_roi_ops._portable.placement import BoxAxis
from tf_roi_ops._portable.samples import Tap


class Convention(NamedTuple):
    """How a system turns a box into cells."""

    before_scaling: Callable[[tf.Tensor], tf.Tensor] | None = None
    after_scaling: Callable[[tf.Tensor], tf.Tensor] | None = None
    end_extra: int = 0  # Added to the rounded end: 1 where the end pixel counts.
    least_length: float = 0.1
    unread_edge: int = 0  # Last rows and columns of the map that no bin covers.


ROI_POOL = Convention(after_scaling=round_away, end_extra=1, least_length=1)
CONVENTIONS = {
    "chainercv": Convention(),
    "chainercv_0.9_gpu": Convention(before_scaling=round_away),
    "chainercv_0.9_cpu": Convention(after_scaling=tf.round),
    "paddle": Convention(before_scaling=round_away, end_extra=1),
    "torchvision": Convention(after_scaling=round_away, least_length=1, unread_edge=1),
}


class CellBins(NamedTuple):
    begin: tf.Tensor
    end: tf.Tensor
    most: Length  # Cells in any one bin, of all boxes or of each. At least 1.

    def cells(self) -> Walk[tf.Tensor]:
        """A bin that has run out stays on its last cell."""
        return Walk(self.most, lambda k: tf.minimum(self.begin + k, self.end - 1))

    def pairs(self) -> Walk[tf.Tensor]:
        """The first cell of each pair. The last pair overlaps the one before, if it must."""
        return Walk(
            (self.most + 1) // 2, lambda k: clip(self.begin + 2 * k, self.begin, self.end - 2)
        )

    def taps(self, real: tf.DType) -> Walk[Tap]:
        size = self.end - self.begin
        share = 1 / tf.cast(tf.maximum(size, 1), real)
        return Walk(self.most, lambda k: Tap(self.begin + k, tf.cast(k < size, real) * share))


def cell_bins(axis: BoxAxis, rule: Convention) -> CellBins:
    def edge(value: tf.Tensor, extra: int) -> tf.Tensor:
        if rule.before_scaling:
            value = rule.before_scaling(value) + extra
        scaled = rounded(value * axis.scale)
        return rounded(rule.after_scaling(scaled) + extra) if rule.after_scaling else scaled

    start = edge(axis.lo, 0)
    length = divide(tf.maximum(edge(axis.hi, rule.end_extra) - start, rule.least_length), axis.bins)
    near, far = rounded(axis.numbers * length), rounded((axis.numbers + 1) * length)
    if rule.after_scaling:  # A whole-number start is added last, where it cannot move an edge.
        origin = tf.cast(start, tf.int32)
    else:
        origin, near, far = 0, near + start, far + start
    begin, end = (
        clip(origin + tf.cast(side, tf.int32), 0, axis.size - rule.unread_edge)
        for side in (tf.floor(near), tf.math.ceil(far))
    )
    return CellBins(begin, end, longest_of_each(end - begin))
