"""The sampling ops from built-in ops. This module checks each op's shapes, and reads.py sums."""

import math
from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops._core.gradients import reshape, with_gradient
from tf_roi_ops._core.loops import max_length
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._ops.sampling.filters import Filters
from tf_roi_ops._ops.sampling.options import (
    MAX_POINTS,
    DeformableAttentionOptions,
    DeformColumnsOptions,
    GridSampleOptions,
    SamplingOptions,
)
from tf_roi_ops._ops.sampling.portable import onnx
from tf_roi_ops._ops.sampling.portable.reads import sum_of_reads, window_of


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
        points, weights = _check_attention(shapes, points, weights, len(maps), options)
    else:
        assert isinstance(options, DeformColumnsOptions)
        rows = ["Ho", "Wo", "K"]
        points, weights = _check_convolution(shapes, points, weights, options)
    result, sums = ("N", *rows, "C"), ("N", *rows, "heads")
    shapes.indexed("features", *axes)
    shapes.indexed("the result", result)
    shapes.indexed(
        "the corners of the points", (*sums, "T", "16" if options.mode == "bicubic" else "4")
    )
    if shapes.is_empty(*result, "T"):
        inputs = [x for x in (*maps, points, weights) if x is not None]
        zeros = shapes.shaped(tf.zeros(shapes.of(*result), maps[0].dtype), *result)
        if not zeros.dtype.is_floating:
            return zeros
        return with_gradient(zeros, inputs, lambda _: list(map(tf.zeros_like, inputs)))

    sizes = [[0, 0] if shapes.is_empty(*own) else shapes.of(*own[1:3]) for own in axes]
    if onnx.serves(maps, options):
        values = onnx.sample(shapes, shapes.size(*rows), maps, points, weights, options)
    else:
        shapes["S"], shapes["each"] = shapes.size(*sums), shapes.size(*sums[1:])
        values = tf.cast(sum_of_reads(shapes, maps, sizes, points, weights, options), maps[0].dtype)
    return shapes.shaped(tf.reshape(values, shapes.of(*result)), *result)


def deform_conv2d(
    features: tf.Tensor,
    offsets: tf.Tensor,
    mask: tf.Tensor | None,
    filters: Filters,
    options: DeformColumnsOptions,
) -> tf.Tensor:
    return filters.apply(sum_at_points([features], offsets, mask, options))


def _require_heads(shapes: Shapes, words: str) -> None:
    heads, channels = shapes.of("heads", "C")
    rule = (
        f"the channel count of features must be a multiple of the {shapes.static('heads')} {words}"
    )
    shapes.require(shapes.equal(channels // max_length(heads, 1) * heads, channels), rule, channels)


def _check_attention(
    shapes: Shapes,
    points: tf.Tensor,
    weights: tf.Tensor,
    levels: int,
    options: DeformableAttentionOptions,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Matches the shapes of `deformable_attention`, and sets T, the points of a sum."""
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


def _check_convolution(
    shapes: Shapes, offsets: tf.Tensor, mask: tf.Tensor | None, options: DeformColumnsOptions
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Matches the shapes of `deform_conv2d`.

    It returns the offsets and the mask with their groups after their taps, as im2col has them.
    """
    pairs, singles, taps = "G * kh * kw * 2", "G * kh * kw", math.prod(options.kernel_size)
    for axis, name in enumerate("HW"):
        shapes[f"{name}o"] = window_of(axis, options).outputs(shapes[name])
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
