"""The samples of rotated boxes, as in cc/kernels/sampling/rotated_region.h."""

import functools
from collections.abc import Callable

import tensorflow as tf

from tf_roi_ops._core.arithmetic import clip, divide, fusion_barrier
from tf_roi_ops._core.loops import AxisLoop, Length, max_trip_count
from tf_roi_ops._maps.table import Loops
from tf_roi_ops._ops.roi.options import SampledOptions
from tf_roi_ops._ops.roi.portable.placement import BoxAxis, Placement
from tf_roi_ops._ops.roi.portable.samples import Tap


class _Axis:
    """The bins along one axis of each box's own frame, measured from its centre."""

    def __init__(self, axis: BoxAxis, options: SampledOptions) -> None:
        length, self.ratio = fusion_barrier(axis.hi * 2 * axis.scale), options.sampling_ratio
        self.step = divide(length if options.aligned else tf.maximum(length, 1), axis.bins)
        self.half_length = length * 0.5
        self.start = fusion_barrier(fusion_barrier(axis.numbers * self.step) - self.half_length)
        self.count = self.ratio or tf.maximum(tf.math.ceil(self.step), 0)
        self.divisor = self.ratio or tf.maximum(self.count, 1)
        self.first: tf.Tensor | int = 0
        self.steps: Length = self.ratio

    def skip_off_map(self, middle: tf.Tensor, reach: tf.Tensor) -> None:
        """Leaves out adaptive samples that are further than `reach` from `middle`."""
        spacing, several = tf.maximum(self.step / self.divisor, 0.5), self.count > 1
        first, end = (
            clip((at - self.start) / spacing, 0, self.count)
            for at in (middle - reach, middle + reach)
        )
        self.first = tf.floor(first) * tf.cast(several, first.dtype)
        self.steps = max_trip_count(tf.math.ceil(end) - self.first)

    def sample(self, k: Length) -> tuple[tf.Tensor, tf.Tensor]:
        """The position of each bin's k-th sample, and whether the bin has that many."""
        number = self.first + tf.cast(k, self.start.dtype)
        return self.start + divide((number + 0.5) * self.step, self.divisor), number < self.count


def taps(placement: Placement, options: SampledOptions) -> Loops:
    """The samples do not fall into rows and columns of the map, so one loop has all their taps."""
    assert placement.rotation is not None
    (x, y, cos, sin), real = placement.rotation, placement.fill_value.dtype
    rows, columns = _Axis(placement.rows, options), _Axis(placement.columns, options)
    height, width = (tf.cast(axis.size, real) for axis in placement[:2])
    x, y = (fusion_barrier(at * placement.rows.scale) - 0.5 * options.aligned for at in (x, y))
    if not options.sampling_ratio:
        far = tf.abs(x) + tf.abs(y) + tf.abs(rows.half_length) + tf.abs(columns.half_length)
        reach_x, reach_y = (side / 2 + 2 + far * 2.0**-20 for side in (width, height))
        dx, dy = width / 2 - x, height / 2 - y
        columns.skip_off_map(dx * cos + dy * sin, reach_x * tf.abs(cos) + reach_y * tf.abs(sin))
        rows.skip_off_map(dy * cos - dx * sin, reach_x * tf.abs(sin) + reach_y * tf.abs(cos))

    def sample(k: Length) -> tuple[tf.Tensor, ...]:
        row = k // columns.steps
        (v, in_rows), (u, in_columns) = rows.sample(row), columns.sample(k - row * columns.steps)
        down = y + (fusion_barrier(u * sin) + fusion_barrier(v * cos))
        across = x + (fusion_barrier(u * cos) - fusion_barrier(v * sin))
        inside = in_rows & in_columns & (down >= -1) & (across >= -1) & (height > 0)
        inside &= (down <= height) & (across <= width)
        down, across = clip(down, 0, height - 1), clip(across, 0, width - 1)
        top, left = tf.floor(down), tf.floor(across)
        cell = tf.cast(top, tf.int32) * placement.layout.width + tf.cast(left, tf.int32)
        weight = tf.cast(inside, real) / (rows.divisor * columns.divisor)
        return cell, weight, down - top, across - left

    unrolled: Callable[[int], tuple[tf.Tensor, ...]] = functools.lru_cache(1)(sample)

    def tap(k: Length) -> Tap:
        number = k // 4
        cell, weight, down, across = (unrolled if isinstance(k, int) else sample)(number)
        below, right = k // 2 - number * 2, k - k // 2 * 2
        for is_second, fraction in [(below, down), (right, across)]:
            weight *= tf.abs(1 - tf.cast(is_second, real) - fraction)
        return Tap(cell + below * placement.layout.width + right, weight)

    return AxisLoop(1, lambda _: Tap(0, 1)), AxisLoop(4 * rows.steps * columns.steps, tap)
