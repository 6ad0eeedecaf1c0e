"""Sums of reads at given points, as in cc/kernels/sampling/given_points.h.

A result has S sums of T points each. The geometry is worked out for all points at once, as `[T,
S]`, and TensorFlow differentiates it. Only the gathers go one at a time.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_roi_ops._core import context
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
    """The K pixels that each point reads along one axis: 1, 2 or 4, by the mode."""

    pixels: tf.Tensor  # [K, T, S], like their weights, and whether each is on the map.
    fractions: tf.Tensor
    has: tf.Tensor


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
    # Not `tf.tile`, which XLA gets wrong for a number of images that depends on the data.
    return tf.reshape(positions + tf.zeros(shapes.of("N", "Ho", "Wo", "K", "heads")), [shapes["S"]])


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

    has = tf.expand_dims(down.has, 1) & across.has  # [K, K, T, S].
    fractions = tf.expand_dims(down.fractions, 1)
    if weights is not None:
        weights = tf.transpose(tf.reshape(weights, [sums, count]))
        fractions *= select(tf.reduce_any(has, [0, 1]), weights, 0)
    fractions = select(has, fractions * across.fractions, 0)

    # The table has a row for each head of each pixel, and then a row of zeros.
    number, terms = tf.range(sums), has.shape[0] ** 2 * count
    row = number // max_length(shapes["each"], 1) * height + tf.expand_dims(down.pixels, 1)
    cell = (row * width + across.pixels) * heads + (number - number // max_length(heads, 1) * heads)
    rows = tf.where(has, cell + of_level([sum(cells[:k]) for k in range(len(maps))]), sum(cells))
    if not maps[0].dtype.is_floating:  # The one pixel of `nearest`, in its own type.
        table = tf.reshape(maps[0], [cells[0], depth])
        return tf.gather(
            tf.concat([table, tf.zeros([1, depth], table.dtype)], 0), tf.reshape(rows, [sums])
        )
    gather = WeightedGather(tf.reshape(rows, [terms, sums]), terms, (sum(cells) + 1, depth), sums)
    values = gather.sum(table_of(maps, cells, depth, 1), tf.reshape(fractions, [terms, sums]))
    fill_value = tf.where(tf.reduce_any(diverged, 0), constant(math.nan, real), constant(0, real))
    return values + tf.expand_dims(fill_value, 1)


def _place(
    shapes: Shapes, given: tf.Tensor, live: tf.Tensor, length: tf.Tensor, axis: int, options: Any
) -> _Axis:
    """Converts the `[T, S]` coordinates of one axis to pixels, and finds those that each reads."""
    size, margin = tf.cast(length, given.dtype), int(options.mode == "bicubic")
    if options.outside != "border":
        live &= tf.abs(given) < math.inf
    given = select(live, given, 0)
    given = mirrored(given) if options.outside == "reflection" else clip(given, -FAR, FAR)
    if isinstance(options, DeformColumnsOptions):
        position = given + tf.cast(_tap_positions(shapes, axis, options), given.dtype)
    elif isinstance(options, DeformableAttentionOptions):
        position = fusion_barrier(given * size) - 0.5
    elif options.align_corners:
        position = fusion_barrier(given + 1) * ((size - 1) / 2)
    else:
        position = fusion_barrier(fusion_barrier(given + 1) * (size / 2)) - 0.5
    if options.outside != "zeros":
        moves = (position >= -margin) & (position < size - 1 + margin)
        clamped = tf.stop_gradient(clip(position, -margin, size - 1 + margin))
        position, live = tf.where(moves, position, clamped), live & (size > 0)
    live &= (position >= -1 - margin) & (position < size + margin)
    position = tf.where(live, position, 0)
    if options.mode == "nearest":
        weight = tf.cast(live, position.dtype)
        # A product with 0 gives the grid a gradient of 0, and not None. LiteRT's converter would
        # fold it into a tensor of the wrong shape.
        weight = weight if context.target().is_exported else weight + 0 * position
        pixels, fractions = [tf.stop_gradient(tf.round(position))], [weight]
    else:
        before = tf.floor(position)
        t = position - before
        pixels = [before + k for k in range(-margin, 2 + margin)]
        fractions = [*_keys(t), *_keys(1 - t)[::-1]] if margin else [1 - t, t]
    each = tf.cast(tf.stack(pixels), tf.int32)
    if margin and options.outside == "reflection":
        gap = int(not options.align_corners)
        each = tf.where(each < 0, -each - gap, tf.minimum(each, 2 * (length - 1) + gap - each))
    if margin and options.outside != "zeros":
        each = clip(each, 0, length - 1)
    return _Axis(each, tf.stack(fractions), live & (each >= 0) & (each < length))


def _keys(t: tf.Tensor) -> list[tf.Tensor]:
    """The weights at the distances 1 + t and t, under Keys's kernel with a = -0.75."""
    return [-0.75 * t * (1 - t) * (1 - t), (1.25 * t - 2.25) * t * t + 1]


def mirrored(grid: tf.Tensor) -> tf.Tensor:
    """Reflects finite coordinates into -1 .. 1, exactly. The mirrored map repeats every 4 units."""
    grid = fusion_barrier(grid - tf.stop_gradient(4 * fusion_barrier(tf.round(grid * 0.25))))
    return fusion_barrier(tf.where(grid > 1, 2 - grid, tf.where(grid < -1, -2 - grid, grid)))
