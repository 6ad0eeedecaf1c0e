"""The public functions that read feature maps bilinearly at given points."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

import tensorflow as tf

from tf_roi_ops._core.arguments import FEATURE_TYPES, Arguments, checked, lengths, real_type
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.public import DataFormat, Size, TensorLike, public_op
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._ops.layout.api import from_channels_last, to_channels_last
from tf_roi_ops._ops.sampling import native, native_conv, portable
from tf_roi_ops._ops.sampling.filters import Filters
from tf_roi_ops._ops.sampling.options import (
    DeformableAttentionOptions,
    DeformColumnsOptions,
    GridSampleOptions,
    SamplingOptions,
)


@public_op
def grid_sample(
    features: TensorLike,
    grid: TensorLike,
    *,
    mode: Literal["bilinear", "nearest", "bicubic"] = "bilinear",
    align_corners: bool = False,
    padding: Literal["zeros", "border", "reflection"] = "zeros",
    data_format: DataFormat = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """Reads a feature map at each point of a grid, as PyTorch and ONNX do.

    It is differentiable in `features` and `grid`. A NaN point gives NaN and no gradient.

    Args:
        features: `[N, H, W, C]`, the feature maps of N images, of floats or uint8. With
            `"nearest"` they may be any integers or bools, such as a map of labels.
        grid: `[N, ..., 2]`, points `(x, y)` that run from -1 to 1 between the map's outer edges.
        mode: `"bilinear"`; `"nearest"`, which rounds halves to even and gives the grid a gradient
            of 0; or `"bicubic"`, which is Keys's kernel with a = -0.75.
        align_corners: If True, -1 and 1 are the centres of the corner pixels instead.
        padding: What lies outside the map: `"zeros"`, with `"border"` the nearest pixel, or with
            `"reflection"` the map mirrored about -1 and 1.
        data_format: With `"channels_first"`, maps are `[N, C, H, W]` and the result is `[N, C,
            ...]`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[N, ..., C]`, in the type of `features`, except that interpolating uint8 gives float32.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.

    References:
        Jaderberg et al., "Spatial Transformer Networks", 2015. https://arxiv.org/abs/1506.02025

    Examples:
        >>> ramp = tf.reshape(tf.range(4.0), [1, 2, 2, 1])
        >>> grid_sample(ramp, [[[0.5, -0.5], [0, 0]]]).numpy().tolist()
        [[[1.0], [1.5]]]
    """
    check = Arguments("grid_sample")
    options = checked(GridSampleOptions, mode=mode, align_corners=align_corners, padding=padding)
    channels_first = check.channels_first(data_format)
    features = check.rank_four("features", check.tensor("features", features))
    dtype = features.dtype
    if options.mode == "nearest" and (dtype.is_integer or dtype == tf.bool):
        # The op takes a few types that hold all others. Casts between those of one size wrap.
        if dtype not in (tf.bool, tf.uint8):
            features = tf.cast(features, tf.int64 if dtype.size == 8 else tf.int32)
    elif dtype == tf.uint8:
        features, dtype = tf.cast(features, tf.float32), tf.float32
    elif dtype not in FEATURE_TYPES:
        rule = (
            "be uint8, float16, bfloat16, float32 or float64, or with mode 'nearest' any integers"
        )
        raise check.error(TypeError, "features", rule, dtype.name)
    grid = check.positions("grid", grid, real_type(features))
    if channels_first and use_native() and native.gains_from_planes(features, grid):
        return native.sample_planes(features, grid, options)
    maps = [to_channels_last(features, channels_first)]
    values = tf.cast(_sum_at_points(maps, grid, None, options), dtype)
    if not channels_first or grid.shape.rank == 4:
        return from_channels_last(values, channels_first)
    last = Shapes(check.function).rank("grid", grid) - 1
    return tf.transpose(values, [0, last, *range(1, last)])


@public_op
def deformable_attention(
    features: Sequence[TensorLike] | Mapping[str, TensorLike],
    points: TensorLike,
    weights: TensorLike,
    *,
    points_per_level: Sequence[int] | None = None,
    data_format: DataFormat = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """For each query and head, a weighted sum of bilinear reads from a feature pyramid.

    This is the core of multi-scale deformable attention, without its projections. The samples are
    never stored. It is differentiable in all three tensors.

    Args:
        features: A list of L maps `[N, H, W, heads * D]` that differ only in height and width. Or
            a dict of them, in the order of their names.
        points: `[N, Q, heads, L, P, 2]`: for each of Q queries, P points `(x, y)` on each level.
            They run from 0 to 1 between each map's outer edges.
        weights: `[N, Q, heads, L, P]`, such as a softmax over the last two axes.
        points_per_level: L counts, for levels with different numbers of points. The level and point
            axes of `points` and `weights` are then flattened into one.
        data_format: With `"channels_first"`, maps are `[N, heads * D, H, W]`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[N, Q, heads * D]`, in the type of `features`.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.

    References:
        Zhu et al., "Deformable DETR", 2021. https://arxiv.org/abs/2010.04159

    Examples:
        >>> ramp = tf.reshape(tf.range(8.0), [1, 2, 4, 1])
        >>> point = tf.reshape([0.625, 0.25], [1, 1, 1, 1, 1, 2])
        >>> deformable_attention([ramp], point, tf.ones([1, 1, 1, 1, 1])).numpy().tolist()
        [[[2.0]]]
    """
    check = Arguments("deformable_attention")
    levels = check.levels(features)
    options = checked(DeformableAttentionOptions, points_per_level=points_per_level)
    options.check_levels(len(levels))
    channels_first = check.channels_first(data_format)
    maps = [to_channels_last(x, channels_first) for x in check.maps(levels)]
    points = check.positions("points", points, real_type(*maps))
    weights = check.reals("weights", weights, points.dtype)
    return _sum_at_points(maps, points, weights, options)


@public_op
def deform_conv2d(
    features: TensorLike,
    offsets: TensorLike,
    kernel: TensorLike,
    *,
    mask: TensorLike | None = None,
    strides: Size = 1,
    padding: Size | Literal["valid", "same"] = 0,
    dilation_rate: Size = 1,
    data_format: DataFormat = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """A convolution whose taps each move by an offset. With zero offsets it is `tf.nn.conv2d`.

    It is differentiable in all four tensors.

    Args:
        features: `[N, H, W, C]`, the feature maps of N images, of float16, bfloat16, float32 or
            float64.
        offsets: `[N, Ho, Wo, G * kh * kw * 2]` in pixels, for G offset groups that divide C. They
            are ordered `(group, row, column, (dy, dx))`.
        kernel: `[kh, kw, C / groups, filters]`, as in Keras. Its shape must be static.
        mask: `[N, Ho, Wo, G * kh * kw]`, a factor for each tap (Deformable ConvNets v2).
        strides: The step between outputs: an int, or `(down, across)`.
        padding: Zeros on each side, as an int or a pair, or else `"valid"` or `"same"`.
        dilation_rate: The step between taps: an int, or `(down, across)`.
        data_format: With `"channels_first"`, all tensors but `kernel` have their channels second.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[N, Ho, Wo, filters]`, in the type of `features`.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.

    References:
        Dai et al., "Deformable Convolutional Networks", 2017. https://arxiv.org/abs/1703.06211
        Zhu et al., "Deformable ConvNets v2", 2019. https://arxiv.org/abs/1811.11168

    Examples:
        >>> ramp = tf.reshape(tf.range(9.0), [1, 3, 3, 1])
        >>> one_down = tf.broadcast_to([1.0, 0.0], [1, 3, 3, 2])
        >>> deform_conv2d(ramp, one_down, tf.ones([1, 1, 1, 1]))[0, :, :, 0].numpy().tolist()
        [[3.0, 4.0, 5.0], [6.0, 7.0, 8.0], [0.0, 0.0, 0.0]]
    """
    check = Arguments("deform_conv2d")
    channels_first = check.channels_first(data_format)
    features = to_channels_last(check.features("features", features), channels_first)

    def for_each_tap(name: str, value: TensorLike) -> tf.Tensor:
        tensor = check.reals(name, value, real_type(features))
        if channels_first:
            check.rank_four(name, tensor)
        return to_channels_last(tensor, channels_first)

    kernel = check.reals("kernel", kernel, features.dtype)
    if kernel.shape.rank != 4 or not kernel.shape.is_fully_defined():
        rule = "have a known shape [kh, kw, C / groups, filters]"
        raise check.error(ValueError, "kernel", rule, kernel.shape)
    options = checked(
        DeformColumnsOptions,
        kernel_size=kernel.shape[:2],
        strides=strides,
        padding=padding,
        dilation_rate=dilation_rate,
        modulated=mask is not None,
    )
    groups = _groups_of(features, kernel)
    offsets = for_each_tap("offsets", offsets)
    mask = None if mask is None else for_each_tap("mask", mask)
    convolve = native_conv.deform_conv2d if use_native() else portable.deform_conv2d
    product = convolve(features, offsets, mask, Filters(kernel, groups), options)
    return from_channels_last(product, channels_first)


def _sum_at_points(
    maps: Sequence[tf.Tensor],
    points: tf.Tensor,
    weights: tf.Tensor | None,
    options: SamplingOptions,
) -> tf.Tensor:
    implementation = native.sum_at_points if use_native() else portable.sum_at_points
    return implementation(maps, points, weights, options)


def _groups_of(features: tf.Tensor, kernel: tf.Tensor) -> int | tf.Tensor:
    """The number of groups of a grouped convolution, which the kernel's depth implies."""
    shapes, channels = Shapes("deform_conv2d"), lengths(features, 4)[3]
    *_, depth, filters = kernel.shape
    groups = channels // max(depth, 1)
    groups += (groups == 0) if isinstance(groups, int) else 1 - tf.sign(groups)
    shapes.require(
        shapes.equal(groups * depth, channels) & shapes.equal(filters % groups, 0),
        "kernel must have shape [kh, kw, C / groups, filters] for groups that divide filters and "
        f"C = {features.shape.with_rank(4)[3]}",
        kernel.shape.as_list(),
    )
    return groups
