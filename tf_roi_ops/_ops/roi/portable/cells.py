"""RoIPool's geometry along one axis: bins of whole pixels, as in common/geometry/cells.h."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._core.arithmetic import clip, divide, fusion_barrier, round_away
from tf_roi_ops._core.loops import AxisLoop, trip_count_of_each_box
from tf_roi_ops._maps.maximum import CellBins
from tf_roi_ops._ops.roi.portable.placement import BoxAxis
from tf_roi_ops._ops.roi.portable.samples import Tap


class Rounding(NamedTuple):
    """How a library turns a box into cells."""

    before_scaling: Callable[[tf.Tensor], tf.Tensor] | None = None
    after_scaling: Callable[[tf.Tensor], tf.Tensor] | None = None
    end_extra: int = 0  # Added to the rounded end: 1 where the end pixel counts.
    least_length: float = 0.1
    unread_edge: int = 0  # Last rows and columns of the map that no bin covers.


CONVENTIONS = {
    "roi_pool": Rounding(after_scaling=round_away, end_extra=1, least_length=1),
    "chainercv": Rounding(),
    "chainercv_0.9_gpu": Rounding(before_scaling=round_away),
    "chainercv_0.9_cpu": Rounding(after_scaling=tf.round),
    "paddle": Rounding(before_scaling=round_away, end_extra=1),
    "torchvision": Rounding(after_scaling=round_away, least_length=1, unread_edge=1),
}


def cell_bins(axis: BoxAxis, rule: Rounding) -> CellBins:
    def edge(value: tf.Tensor, extra: int) -> tf.Tensor:
        if rule.before_scaling:
            value = rule.before_scaling(value) + extra
        scaled = fusion_barrier(value * axis.scale)
        return fusion_barrier(rule.after_scaling(scaled) + extra) if rule.after_scaling else scaled

    start = edge(axis.lo, 0)
    length = divide(tf.maximum(edge(axis.hi, rule.end_extra) - start, rule.least_length), axis.bins)
    near, far = fusion_barrier(axis.numbers * length), fusion_barrier((axis.numbers + 1) * length)
    if rule.after_scaling:  # A whole-number start is added last, where it cannot move an edge.
        origin = tf.cast(start, tf.int32)
    else:
        origin, near, far = 0, near + start, far + start
    begin, end = (
        clip(origin + tf.cast(side, tf.int32), 0, axis.size - rule.unread_edge)
        for side in (tf.floor(near), tf.math.ceil(far))
    )
    return CellBins(begin, end, trip_count_of_each_box(end - begin))


def cell_taps(bins: CellBins, real: tf.DType) -> AxisLoop[Tap]:
    """The taps of a mean, which weighs all cells of a bin alike."""
    size = bins.end - bins.begin
    weight = 1 / tf.cast(tf.maximum(size, 1), real)
    return AxisLoop(bins.most, lambda k: Tap(bins.begin + k, tf.cast(k < size, real) * weight))
