"""Sums of bilinear reads at given points, as in cc/kernels/sampling/given_points.h.

A result has S sums of T points each. The geometry is worked out for all points at once, as `[T,
S]`, and TensorFlow differentiates it. Only the gathers go one at a time.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_roi_ops._core.arithmetic import clip, constant, fusion_barrier, is_nan, select
from tf_roi_ops._core.loops import Length, max_length
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._maps.table import table_of
from tf_roi_ops._maps.windows import SlidingWindow
from tf_roi_ops._ops.sampling.options import (
    DeformableAttentionOptions,
    DeformColumnsOptions,
    SamplingOptions,
)
from tf_roi_ops._ops.sampling.portable.weighted_gather import WeightedGather

FAR = 2.0**40  # Off any map, and still finite once scaled.


class _Axis(NamedTuple):
    """The two pixels that each point reads along one axis."""

    first: tf.Tensor  # [T, S], the lower pixel.
    fractions: tf.Tensor  # [2, T, S], the weights of that pixel and the next.
    has: tf.Tensor  # [2, T, S], whether each is on the map.


def window_of(axis: int, options: DeformColumnsOptions) -> SlidingWindow:
    size, stride, padding = (
        x[axis] for x in (options.kernel_size, options.strides, options.padding)
    )
    return SlidingWindow(size, stride, padding, options.same, options.dilation_rate[axis])


def _tap_positions(shapes: Shapes, axis: int, options: DeformColumnsOptions) -> tf.Tensor:
    """Where each of a convolution's S taps lies along one axis, before its offset."""
    outputs = shapes[("Ho", "Wo")[axis]]
    padding = window_of(axis, options).padding_before(shapes["HW"[axis]])
    starts = tf.cast(tf.range(outputs), tf.int64) * options.strides[axis]
    taps = np.indices(options.kernel_size)[axis].reshape(-1, 1) * options.dilation_rate[axis]
    starts = tf.reshape(starts, [[outputs, 1, 1, 1], [1, outputs, 1, 1]][axis])
    positions = tf.cast(starts - tf.cast(padding, tf.int64) + taps, tf.float32)
    of_image = positions + tf.zeros(shapes.of("Ho", "Wo", "K", "heads"))
    return tf.tile(tf.reshape(of_image, [shapes["each"]]), [shapes["N"]])


def sum_of_reads(
    shapes: Shapes,
    maps: Sequence[tf.Tensor],
    sizes: Sequence[Sequence[Length]],
    points: tf.Tensor,
    weights: tf.Tensor | None,
    options: SamplingOptions,
) -> tf.Tensor:
    """The sums, `[S, depth]`, where depth is the channel count of one head."""
    images, heads, count, sums = shapes.of("N", "heads", "T", "S")
    real, depth = points.dtype, shapes["C"] // max_length(heads, 1)
    cells = [images * height * width * heads for height, width in sizes]
    counts = options.points_per_level
    level = (
        np.repeat(np.arange(len(maps)), counts)
        if counts
        else tf.range(count) * len(maps) // max_length(count, 1)
    )

    def of_level(values: Sequence[Length]) -> tf.Tensor:
        return tf.expand_dims(tf.gather(tf.stack(values), level), 1)  # [T, 1]

    height, width = (of_level(sides) for sides in zip(*sizes, strict=True))
    given = tf.transpose(tf.reshape(points, [sums, count, 2]), [2, 1, 0])  # [2, T, S]
    y, x = (
        tf.gather(given, k)
        for k in ((0, 1) if isinstance(options, DeformColumnsOptions) else (1, 0))
    )
    diverged = is_nan(y) | is_nan(x)
    down, across = (
        _place(shapes, coordinate, ~diverged, length, axis, options)
        for axis, (coordinate, length) in enumerate([(y, height), (x, width)])
    )

    has = tf.expand_dims(down.has, 1) & across.has  # [2, 2, T, S], for the four corners.
    fractions = tf.expand_dims(down.fractions, 1)
    if weights is not None:
        weights = tf.transpose(tf.reshape(weights, [sums, count]))
        fractions *= select(tf.reduce_any(has, [0, 1]), weights, 0)
    fractions = select(has, fractions * across.fractions, 0)

    # The table has a row for each head of each pixel, and then a row of zeros.
    number, step = tf.range(sums), np.arange(2, dtype=np.int32).reshape(2, 1, 1)
    row = number // max_length(shapes["each"], 1) * height + tf.expand_dims(down.first + step, 1)
    cell = (row * width + across.first + step) * heads + (
        number - number // max_length(heads, 1) * heads
    )
    rows = tf.where(has, cell + of_level([sum(cells[:k]) for k in range(len(maps))]), sum(cells))
    gather = WeightedGather(
        tf.reshape(rows, [4 * count, sums]), 4 * count, (sum(cells) + 1, depth), sums
    )
    values = gather.sum(table_of(maps, cells, depth, 1), tf.reshape(fractions, [4 * count, sums]))
    fill_value = tf.where(tf.reduce_any(diverged, 0), constant(math.nan, real), constant(0, real))
    return values + tf.expand_dims(fill_value, 1)


def _place(
    shapes: Shapes, given: tf.Tensor, live: tf.Tensor, length: tf.Tensor, axis: int, options: Any
) -> _Axis:
    """Converts the `[T, S]` coordinates of one axis to pixels, and finds the two around each."""
    size, clamps = tf.cast(length, given.dtype), options.clamps
    if not clamps:
        live &= tf.abs(given) < math.inf
    given = clip(select(live, given, 0), -FAR, FAR)
    if isinstance(options, DeformColumnsOptions):
        position = given + tf.cast(_tap_positions(shapes, axis, options), given.dtype)
    elif isinstance(options, DeformableAttentionOptions):
        position = fusion_barrier(given * size) - 0.5
    elif options.align_corners:
        position = fusion_barrier(given + 1) * ((size - 1) / 2)
    else:
        position = fusion_barrier(fusion_barrier(given + 1) * (size / 2)) - 0.5
    if clamps:
        moves = (position >= 0) & (position < size - 1)
        position = tf.where(moves, position, tf.stop_gradient(clip(position, 0, size - 1)))
    position = tf.where(live & (position >= -1) & (position < size), position, -2)
    first = tf.floor(position)
    fraction = position - first
    pixels = tf.stack([first, first + 1])
    has = (pixels >= 0) & (pixels < size)
    return _Axis(tf.cast(first, tf.int32), tf.stack([1 - fraction, fraction]), has)
