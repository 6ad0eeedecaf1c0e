"""RoIAlign's geometry along one axis: where the samples lie, and which pixels they weigh."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_roi_ops._core.arithmetic import clip, divide, fusion_barrier
from tf_roi_ops._core.loops import AxisLoop, Length, max_trip_count, trip_count_of_each_box
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._ops.roi.options import SampledOptions
from tf_roi_ops._ops.roi.portable.placement import BoxAxis

# Adaptive samples lie more than half a pixel apart, so at most four weigh a pixel. Two are spare.
SAMPLES_NEAR_PIXEL = 6


class Sample(NamedTuple):
    """One sample of each bin, along one axis."""

    number: tf.Tensor
    position: tf.Tensor
    inside: tf.Tensor  # Whether it is on the map. Others are 0, and still count in a mean.
    lo: tf.Tensor  # The pixel before it, as a float.
    fraction: tf.Tensor


class Tap(NamedTuple):
    """A pixel of each bin, with its weight in the bin's mean."""

    pixel: tf.Tensor
    weight: tf.Tensor
    # How the weight changes as the box's near and far edge move by a pixel.
    by_lo: tf.Tensor | None = None
    by_hi: tf.Tensor | None = None


class SampledBins:
    """The bins of all boxes along one axis. Its tensors are `[R, h, 1, 1]` or `[R, 1, w, 1]`."""

    def __init__(self, axis: BoxAxis, options: SampledOptions) -> None:
        self.axis, self.ratio, self.real = axis, options.sampling_ratio, axis.lo.dtype
        shift = 0.5 if options.aligned else 0
        start = fusion_barrier(axis.lo * axis.scale) - shift
        length = fusion_barrier(fusion_barrier(axis.hi * axis.scale) - shift) - start
        # Which boxes got the least length, and so no longer depend on their far edge.
        self.stretched = None
        if not options.aligned:
            least = options.min_length
            self.stretched, length = length < least, tf.maximum(length, least)
        self.length = divide(length, axis.bins)
        self.start = fusion_barrier(start + fusion_barrier(axis.numbers * self.length))
        self.count = self.ratio or tf.maximum(tf.math.ceil(self.length), 0)
        self.divisor = self.ratio or tf.maximum(self.count, 1)
        self.size = tf.cast(axis.size, self.real)

    def sample(self, number: TensorLike) -> Sample:
        number = tf.cast(number, self.real)
        position = self.start + divide((number + 0.5) * self.length, self.divisor)
        on_map = (position >= -1) & (position <= self.size) & (self.size > 0)
        clamped = clip(position, 0, self.size - 1)
        lo = tf.floor(clamped)
        return Sample(number, position, on_map & (number < self.count), lo, clamped - lo)

    def _last_before(self, position: TensorLike) -> tf.Tensor:
        """Roughly the number of the last adaptive sample before a position."""
        spacing = tf.maximum(self.length / self.divisor, 0.5)
        return tf.floor((position - self.start) / spacing - 0.5)

    def samples(self) -> AxisLoop[Sample]:
        """A loop over the samples on the map, and one or more of those off each end, if any are."""
        if self.ratio:
            return AxisLoop(self.ratio, self.sample)
        margin = 2 + tf.floor(tf.abs(self.start) * 2.0**-20)  # Far out, positions are coarse.
        first = clip(self._last_before(-1) - margin, 0, self.count - 1)
        last = clip(self._last_before(self.size) + margin, 0, self.count - 1)
        return AxisLoop(
            max_trip_count(last - first + 1),
            lambda k: self.sample(tf.minimum(first + tf.cast(k, self.real), last)),
        )

    def taps(self, slopes: bool = False) -> AxisLoop[Tap]:
        """A loop over the pixels that each bin weighs.

        A bin goes through its samples, with two taps each, or through its pixels if those are
        fewer. With `slopes`, a tap also has the derivatives of its weight.
        """

        def of_sample(k: Length) -> tuple[tf.Tensor, Sample]:
            sample = self.sample(k // 2)
            return sample.lo + tf.cast(k - k // 2 * 2, self.real), sample

        if self.ratio in (1, 2):
            return AxisLoop(2 * self.ratio, lambda k: self._tap(*of_sample(k), slopes))

        ends = self.sample(0).lo, self.sample(self.divisor - 1).lo
        first = tf.minimum(*ends)
        span = tf.minimum(tf.maximum(*ends) + 2, self.size) - first
        numbers = np.arange(self.ratio or SAMPLES_NEAR_PIXEL, dtype=self.real.as_numpy_dtype)

        def adaptive(k: Length) -> Tap:
            pixel = first + tf.cast(k, self.real)
            near = self.sample(tf.maximum(self._last_before(pixel - 1), 0) + numbers)
            return self._tap(pixel, near, slopes)

        if not self.ratio:
            return AxisLoop(trip_count_of_each_box(span), adaptive)
        by_pixel, every = span <= 2 * self.ratio, self.sample(numbers)

        def fixed(k: Length) -> Tap:
            pixel, own = of_sample(k)
            counts = every.inside & (by_pixel | tf.equal(every.number, own.number))
            pixel = tf.where(by_pixel, first + tf.cast(k, self.real), pixel)
            return self._tap(pixel, every._replace(inside=counts), slopes)

        return AxisLoop(trip_count_of_each_box(tf.minimum(span, 2 * self.ratio)), fixed)

    def _tap(self, pixel: tf.Tensor, samples: Sample, slopes: bool) -> Tap:
        """The weight that the samples, which lie along the last axis, put on the pixel."""

        def mean(terms: tf.Tensor) -> tf.Tensor:
            total = terms if terms.shape[3] == 1 else tf.reduce_sum(terms, 3, keepdims=True)
            return total / self.divisor

        is_lo, is_hi = (
            tf.cast(samples.inside & tf.equal(pixel, samples.lo + step), self.real)
            for step in (0, 1)
        )
        tap = Tap(
            tf.cast(pixel, tf.int32),
            mean(is_lo * (1 - samples.fraction) + is_hi * samples.fraction),
        )
        if not slopes:
            return tap
        follows_box = (samples.position >= 0) & (samples.lo < self.size - 1)
        slope = (is_hi - is_lo) * tf.cast(follows_box, self.real)
        along = (self.axis.numbers + (samples.number + 0.5) / self.divisor) / self.axis.bins
        if self.stretched is not None:
            along *= tf.cast(~self.stretched, self.real)
        return tap._replace(by_lo=mean(slope * (1 - along)), by_hi=mean(slope * along))
