"""Sums of bilinear reads at given points, as in cc/kernels/sampling/given_points.h.

The geometry is worked out for all points at once, as `[points of a sum, sums]`, and TensorFlow
differentiates it. Only the reads go step by step.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_roi_ops._core.arithmetic import clip, constant, fusion_barrier, is_nan, select
from tf_roi_ops._core.gradients import reshape, with_gradient
from tf_roi_ops._core.loops import Length, max_length
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._maps.table import table_of
from tf_roi_ops._options import (
    MAX_POINTS,
    DeformableAttentionOptions,
    DeformColumnsOptions,
    GridSampleOptions,
    SamplingOptions,
)
from tf_roi_ops._portable import onnx_sampling
from tf_roi_ops._portable.reads import Reads

FAR = 2.0**40  # Off any map, and still finite once scaled.


class _Axis(NamedTuple):
    first: tf.Tensor
    shares: tf.Tensor  # Of that pixel and the next, along a new first axis like `has`.
    has: tf.Tensor


def sum_at_points(
    maps: Sequence[tf.Tensor],
    points: tf.Tensor,
    weights: tf.Tensor | None,
    options: SamplingOptions,
) -> tf.Tensor:
    shapes = Shapes(options.function)
    maps, axes = shapes.maps(maps)
    if isinstance(options, GridSampleOptions):
        rows = [f"Q{axis}" for axis in range(shapes.rank("grid", points) - 2)]
        points = shapes.input("grid", points, "N", *rows, "2")
        shapes["heads"] = shapes["T"] = 1
    elif isinstance(options, DeformableAttentionOptions):
        rows = ["Q"]
        points, weights = _of_queries(shapes, points, weights, len(maps), options)
    else:
        assert isinstance(options, DeformColumnsOptions)
        rows = ["Ho", "Wo", "K"]
        points, weights = _of_taps(shapes, points, weights, options)
    result, sums = ("N", *rows, "C"), ("N", *rows, "heads")
    shapes.indexed("features", *axes)
    shapes.indexed("the result", result)
    shapes.indexed("the corners of the points", (*sums, "T", "4"))
    if shapes.is_empty(*result, "T"):
        inputs = [x for x in (*maps, points, weights) if x is not None]
        zeros = shapes.shaped(tf.zeros(shapes.of(*result), maps[0].dtype), *result)
        return with_gradient(zeros, inputs, lambda _: list(map(tf.zeros_like, inputs)))

    sizes = [[0, 0] if shapes.is_empty(*own) else shapes.of(*own[1:3]) for own in axes]
    if onnx_sampling.serves(maps, options):
        values = onnx_sampling.sample(shapes, shapes.size(*rows), maps, points, weights, options)
    else:
        shapes["S"], shapes["each"] = shapes.size(*sums), shapes.size(*sums[1:])
        values = tf.cast(_sum(shapes, maps, sizes, points, weights, options), maps[0].dtype)
    return shapes.shaped(tf.reshape(values, shapes.of(*result)), *result)


def _require_heads(shapes: Shapes, words: str) -> None:
    heads, channels = shapes.of("heads", "C")
    rule = (
        f"the channel count of features must be a multiple of the {shapes.static('heads')} {words}"
    )
    shapes.require(shapes.equal(channels // max_length(heads, 1) * heads, channels), rule, channels)


def _of_queries(
    shapes: Shapes,
    points: tf.Tensor,
    weights: tf.Tensor,
    levels: int,
    options: DeformableAttentionOptions,
) -> tuple[tf.Tensor, tf.Tensor]:
    shapes["L"], last = levels, ["P"] if options.points_per_level else ["L", "P"]
    if options.points_per_level:
        shapes["P"] = sum(options.points_per_level)
    points = shapes.input("points", points, "N", "Q", "heads", *last, "2")
    weights = shapes.input("weights", weights, "N", "Q", "heads", *last)
    count = 0 if options.points_per_level else shapes.static("P") or 0
    shapes.require(count <= MAX_POINTS, f"a level may have at most {MAX_POINTS} points", count)
    _require_heads(shapes, "heads of points")
    shapes["T"] = shapes.size(*last)
    return points, weights


def _of_taps(
    shapes: Shapes, offsets: tf.Tensor, mask: tf.Tensor | None, options: DeformColumnsOptions
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Puts the offset groups after the taps, where the columns have them."""
    pairs, singles, taps = "G * kh * kw * 2", "G * kh * kw", math.prod(options.kernel_size)
    for axis, name in enumerate("HW"):
        shapes[f"{name}o"] = _sliding(shapes[name], axis, options)[0]
    offsets = shapes.input("offsets", offsets, "N", "Ho", "Wo", pairs)
    shapes["K"], shapes["T"], shapes[singles] = taps, 1, shapes[pairs] // 2
    shapes["heads"] = shapes[pairs] // (2 * taps)
    shapes.require(
        shapes.equal(max_length(shapes["heads"], 1) * 2 * taps, shapes[pairs]),
        f"offsets must have {pairs} channels for G offset groups, a multiple of {2 * taps}",
        shapes[pairs],
    )
    if mask is not None:
        mask = shapes.input("mask", mask, "N", "Ho", "Wo", singles)
    _require_heads(shapes, "offset groups")

    def by_tap(values: tf.Tensor, numbers: int) -> tf.Tensor:
        grouped = reshape(values, [shapes.size("N", "Ho", "Wo"), shapes["heads"], taps, numbers])
        return tf.transpose(grouped, [0, 2, 1, 3])

    return by_tap(offsets, 2), None if mask is None else by_tap(mask, 1)


def _sliding(length: Length, axis: int, options: DeformColumnsOptions) -> tuple[Length, Length]:
    """The length of a convolution's result, and its padding before the map."""
    stride, padding = options.strides[axis], options.padding[axis]
    extent = (options.kernel_size[axis] - 1) * options.dilation_rate[axis] + 1
    if not options.same:
        return max_length(length + 2 * padding - extent + stride, 0) // stride, padding
    outputs = (length + stride - 1) // stride
    return outputs, max_length((outputs - 1) * stride + extent - length, 0) // 2


def _tap_positions(shapes: Shapes, axis: int, options: DeformColumnsOptions) -> tf.Tensor:
    """Of each sum, along one axis."""
    outputs, padding = _sliding(shapes["HW"[axis]], axis, options)
    starts = tf.cast(tf.range(outputs), tf.int64) * options.strides[axis]
    taps = np.indices(options.kernel_size)[axis].reshape(-1, 1) * options.dilation_rate[axis]
    starts = tf.reshape(starts, [[outputs, 1, 1, 1], [1, outputs, 1, 1]][axis])
    positions = tf.cast(starts - tf.cast(padding, tf.int64) + taps, tf.float32)
    of_image = positions + tf.zeros(shapes.of("Ho", "Wo", "K", "heads"))
    return tf.tile(tf.reshape(of_image, [shapes["each"]]), [shapes["N"]])


def _sum(
    shapes: Shapes,
    maps: Sequence[tf.Tensor],
    sizes: Sequence[Sequence[Length]],
    points: tf.Tensor,
    weights: tf.Tensor | None,
    options: SamplingOptions,
) -> tf.Tensor:
    images, heads, count, sums = shapes.of("N", "heads", "T", "S")
    real, depth = points.dtype, shapes["C"] // max_length(heads, 1)
    cells = [images * height * width * heads for height, width in sizes]
    counts = getattr(options, "points_per_level", ())
    level = (
        np.repeat(np.arange(len(maps)), counts)
        if counts
        else tf.range(count) * len(maps) // max_length(count, 1)
    )

    def of_level(values: Sequence[Length]) -> tf.Tensor:
        return tf.expand_dims(tf.gather(tf.stack(values), level), 1)

    height, width = (of_level(sides) for sides in zip(*sizes, strict=True))
    given = tf.transpose(tf.reshape(points, [sums, count, 2]), [2, 1, 0])
    y, x = (
        tf.gather(given, k)
        for k in ((0, 1) if isinstance(options, DeformColumnsOptions) else (1, 0))
    )
    diverged = is_nan(y) | is_nan(x)
    down, across = (
        _place(shapes, coordinate, ~diverged, length, axis, options)
        for axis, (coordinate, length) in enumerate([(y, height), (x, width)])
    )

    has = tf.expand_dims(down.has, 1) & across.has
    shares = tf.expand_dims(down.shares, 1)
    if weights is not None:
        weights = tf.transpose(tf.reshape(weights, [sums, count]))
        shares *= select(tf.reduce_any(has, [0, 1]), weights, 0)
    shares = select(has, shares * across.shares, 0)

    number, step = tf.range(sums), np.arange(2, dtype=np.int32).reshape(2, 1, 1)
    row = number // max_length(shapes["each"], 1) * height + tf.expand_dims(down.first + step, 1)
    cell = (row * width + across.first + step) * heads + (
        number - number // max_length(heads, 1) * heads
    )
    rows = tf.where(has, cell + of_level([sum(cells[:k]) for k in range(len(maps))]), sum(cells))
    reads = Reads(tf.reshape(rows, [4 * count, sums]), 4 * count, (sum(cells) + 1, depth), sums)
    values = reads.read(table_of(maps, cells, depth, 1), tf.reshape(shares, [4 * count, sums]))
    filler = tf.where(tf.reduce_any(diverged, 0), constant(math.nan, real), constant(0, real))
    return values + tf.expand_dims(filler, 1)


def _place(
    shapes: Shapes, given: tf.Tensor, live: tf.Tensor, length: tf.Tensor, axis: int, options: Any
) -> _Axis:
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
