"""The public functions that pool boxes from feature maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import tensorflow as tf

from tf_roi_ops._boxes.formats import is_relative, kernel_format, to_xyxy, whole_image
from tf_roi_ops._boxes.options import (
    AXIS_ALIGNED_FORMATS,
    BOX_FORMATS,
    ROTATED_FORMATS,
    AxisAlignedFormat,
    BoxFormat,
)
from tf_roi_ops._core.arguments import Arguments, checked, lengths
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.checks import text_of
from tf_roi_ops._core.public import DataFormat, Size, TensorLike, public_op
from tf_roi_ops._core.rules import flag
from tf_roi_ops._core.shared_help import help_from
from tf_roi_ops._ops.layout.api import from_channels_last, to_channels_last
from tf_roi_ops._ops.roi import native, portable
from tf_roi_ops._ops.roi.box_forms import Boxes, flatten_boxes
from tf_roi_ops._ops.roi.options import (
    Convention,
    MultilevelRoiAlignOptions,
    OneMapOptions,
    PsRoiAlignOptions,
    PsRoiPoolOptions,
    RoiAlignOptions,
    RoiOptions,
    RoiPoolOptions,
    RotatedMultilevelRoiAlignOptions,
    RotatedRoiAlignOptions,
)

Pooled: TypeAlias = tf.Tensor | tf.RaggedTensor
_ROTATED: dict[type, type] = {
    RoiAlignOptions: RotatedRoiAlignOptions,
    MultilevelRoiAlignOptions: RotatedMultilevelRoiAlignOptions,
}


class ValuesAndArgmax(NamedTuple):
    """The result of `roi_pool` with `return_argmax=True`.

    Attributes:
        values: The maximum of each bin.
        argmax: int32 of that shape: each winner's `y * W + x` in its map, or -1 for an empty bin.
    """

    values: Pooled
    argmax: Pooled


@public_op
def roi_align(
    features: TensorLike,
    boxes: TensorLike | tf.RaggedTensor,
    output_size: Size,
    *,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    aligned: bool = True,
    mode: Literal["avg", "max"] = "avg",
    batch_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    valid: TensorLike | None = None,
    flatten: bool = False,
    box_format: BoxFormat = "xyxy",
    data_format: DataFormat = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Pools each box into a fixed grid of bins, from bilinear samples (RoIAlign).

    It is differentiable in `features`, and in `avg` mode in `boxes`, to any order.

    Args:
        features: `[N, H, W, C]`, the feature maps of N images, of float16, bfloat16, float32 or
            float64, or uint8 images.
        boxes: The boxes, in image pixels. `[N, K, 4]` has K boxes for each image, and a ragged `[N,
            (K), 4]` any number. A flat list of R boxes is `[R, 5]` with the image's index first, or
            `[R, 4]` with `batch_indices`, with `boxes_per_image`, or for a single image. A box with
            a NaN, infinite or enormous coordinate gives NaN and no gradient.
        output_size: The number of bins that each box is cut into: an int, or `(h, w)`.
        spatial_scale: Map pixels for each image pixel: 1 / 16 for a backbone with a stride of 16.
        sampling_ratio: Bilinear samples along each side of a bin, or 0 for about one for each map
            pixel.
        aligned: If True (the default, as in detectron2), shift boxes by half a feature pixel so
            that they line up with the image. Pass False for weights from torchvision, whose default
            that is.
        mode: Whether a bin gives the mean (`"avg"`) or the maximum (`"max"`) of its samples.
        batch_indices: `[R]`, the image of each box, in any order. -1 marks padding, which gives
            zeros.
        boxes_per_image: `[N]` counts that sum to R, for boxes that are in the order of their
            images.
        valid: Bools with the leading shape of `boxes`. False marks padding, which gives zeros.
        flatten: If True, the result has one leading axis, R, for every form of `boxes`.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`. In a relative format, `(0, 0, 1, 1)` is the whole map.
            A rotated format, such as `"rotated_degrees_cw"`, takes `(cx, cy, w, h, angle)` and
            gives the boxes no gradient.
        data_format: With `"channels_first"`, maps are `[N, C, H, W]` and the result is `[..., C, h,
            w]`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[R, h, w, C]` for a flat list of boxes, and otherwise `[N, K, h, w, C]`, which is ragged if
        `boxes` is. It has the type of `features`, or float32 for uint8.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if a batch index names no image, or
            `boxes_per_image` does not sum to R.

    References:
        He et al., "Mask R-CNN", 2017. https://arxiv.org/abs/1703.06870

    Examples:
        >>> ramp = tf.reshape(tf.range(25.0), [1, 5, 5, 1])
        >>> roi_align(ramp, [[1, 1, 3, 3]], 2)[0, :, :, 0].numpy().tolist()
        [[6.0, 7.0], [11.0, 12.0]]
    """
    options = checked(
        RoiAlignOptions,
        output_size=output_size,
        spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
        mode=mode,
    )
    given = Boxes(boxes, batch_indices, boxes_per_image, valid, box_format)
    return _pool({"features": features}, given, options, flatten, data_format)


@help_from(roi_align)
@public_op
def multilevel_roi_align(
    features: Sequence[TensorLike] | Mapping[str, TensorLike],
    boxes: TensorLike | tf.RaggedTensor,
    output_size: Size,
    *,
    strides: Sequence[float],
    canonical_size: float = 224,
    canonical_stride: float = 16,
    sampling_ratio: int = 0,
    aligned: bool = True,
    batch_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    valid: TensorLike | None = None,
    flatten: bool = False,
    box_format: BoxFormat = "xyxy",
    data_format: DataFormat = "channels_last",
    name: str | None = None,
) -> Pooled:
    """`roi_align` on a feature pyramid, each box from the level that suits its size (FPN).

    A box reads the largest stride that is at most `canonical_stride * sqrt(area) / canonical_size`,
    or else the smallest. Results are in the order of the boxes. It is differentiable in every
    level, with zeros for one that no box reads, and in `boxes`, with their levels held fixed.

    The boxes are given in any of the forms of `roi_align`.

    Args:
        features: A list of `[N, H, W, C]` maps, finest first, that differ only in height and width.
            Or a dict of them, such as `{"P2": ..., "P3": ...}`, whose names rise from the finest.
        output_size: The number of bins that each box is cut into: an int, or `(h, w)`.
        strides: Image pixels for each map pixel. There is one for each map, and they rise. They
            must fit the sizes of the maps.
        canonical_size: The side of the smallest square box that reads `canonical_stride`.
        canonical_stride: The stride of the level that a box of `canonical_size` reads.
        sampling_ratio: Bilinear samples along each side of a bin, or 0 for about one for each map
            pixel.
        aligned: If True (the default, as in detectron2), shift boxes by half a feature pixel so
            that they line up with the image. Pass False for weights from torchvision, whose default
            that is.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`. In a relative format, `(0, 0, 1, 1)` is the whole map.
            A rotated format, such as `"rotated_degrees_cw"`, takes `(cx, cy, w, h, angle)` and
            gives the boxes no gradient.

    Returns:
        `[R, h, w, C]` for a flat list of boxes, and otherwise `[N, K, h, w, C]`, which is ragged if
        `boxes` is. It has the type of `features`.

    References:
        Lin et al., "Feature Pyramid Networks for Object Detection", 2017.
            https://arxiv.org/abs/1612.03144

    Examples:
        >>> pyramid = [tf.fill([1, 64, 64, 1], 8.0), tf.fill([1, 32, 32, 1], 16.0)]
        >>> boxes = [[0, 0, 224, 224], [0, 0, 100, 100]]
        >>> pooled = multilevel_roi_align(pyramid, boxes, 1, strides=[8, 16])
        >>> tf.round(pooled).numpy().ravel().tolist()
        [16.0, 8.0]
    """
    maps = Arguments("multilevel_roi_align").levels(features)
    options = checked(
        MultilevelRoiAlignOptions,
        output_size=output_size,
        strides=strides,
        canonical_size=canonical_size,
        canonical_stride=canonical_stride,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
        check_strides=True,
    )
    options.check_levels(len(maps))
    given = Boxes(boxes, batch_indices, boxes_per_image, valid, box_format)
    return _pool(maps, given, options, flatten, data_format)


@help_from(roi_align)
@public_op
def roi_pool(
    features: TensorLike,
    boxes: TensorLike | tf.RaggedTensor,
    output_size: Size,
    *,
    spatial_scale: float = 1.0,
    return_argmax: bool = False,
    batch_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    valid: TensorLike | None = None,
    flatten: bool = False,
    box_format: AxisAlignedFormat = "xyxy",
    data_format: DataFormat = "channels_last",
    name: str | None = None,
) -> Pooled | ValuesAndArgmax:
    """Cuts each box into a fixed grid of bins of whole pixels, and takes their maxima (RoIPool).

    The box is rounded to map pixels and includes its end pixel. Ties go to the first cell in
    row-major order, NaN never wins, and an empty bin gives 0. The gradient goes to the winning
    cells, and `boxes` has none.

    The boxes are given in any of the forms of `roi_align`.

    Args:
        features: `[N, H, W, C]`, the feature maps of N images, of float16, bfloat16, float32 or
            float64.
        output_size: The number of bins that each box is cut into: an int, or `(h, w)`.
        spatial_scale: Map pixels for each image pixel: 1 / 16 for a backbone with a stride of 16.
        return_argmax: If True, also return where each maximum was.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`. In a relative format, `(0, 0, 1, 1)` is the whole map.

    Returns:
        `[R, h, w, C]` for a flat list of boxes, and otherwise `[N, K, h, w, C]`, which is ragged if
        `boxes` is. It has the type of `features`. With `return_argmax`, it is a `ValuesAndArgmax`.

    References:
        Girshick, "Fast R-CNN", 2015. https://arxiv.org/abs/1504.08083

    Examples:
        >>> ramp = tf.reshape(tf.range(25.0), [1, 5, 5, 1])
        >>> roi_pool(ramp, [[0, 0, 3, 3]], 2)[0, :, :, 0].numpy().tolist()
        [[6.0, 8.0], [16.0, 18.0]]
    """
    options = checked(
        RoiPoolOptions,
        output_size=output_size,
        spatial_scale=spatial_scale,
        return_argmax=return_argmax,
    )
    given = Boxes(boxes, batch_indices, boxes_per_image, valid, box_format)
    return _pool({"features": features}, given, options, flatten, data_format)


@help_from(roi_align)
@public_op
def ps_roi_pool(
    features: TensorLike,
    boxes: TensorLike | tf.RaggedTensor,
    output_size: Size,
    *,
    group_size: Size | None = None,
    spatial_scale: float = 1.0,
    mode: Literal["avg", "max"] = "avg",
    convention: Convention = "chainercv",
    batch_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    valid: TensorLike | None = None,
    flatten: bool = False,
    box_format: AxisAlignedFormat = "xyxy",
    data_format: DataFormat = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Position-sensitive pooling of whole pixels, in which each bin reads its own channels.

    Output `(i, j, c)` reads channel `(c * Gh + i * Gh // h) * Gw + j * Gw // w`. It is
    differentiable in `features`, and `boxes` has no gradient.

    The boxes are given in any of the forms of `roi_align`.

    Args:
        features: `[N, H, W, C]`, the feature maps of N images, of float16, bfloat16, float32 or
            float64.
        output_size: The number of bins that each box is cut into: an int, or `(h, w)`.
        group_size: `(Gh, Gw)`, the grid of channel groups. By default it is `output_size`. C must
            be a multiple of `Gh * Gw`.
        spatial_scale: Map pixels for each image pixel: 1 / 16 for a backbone with a stride of 16.
        mode: Whether a bin gives the mean (`"avg"`) or the maximum (`"max"`) of its cells.
        convention: The library whose rounding of boxes to follow. Choose the one that your weights
            were trained with.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`. In a relative format, `(0, 0, 1, 1)` is the whole map.

    Returns:
        `[R, h, w, D]` for a flat list of boxes, and otherwise `[N, K, h, w, D]`, which is ragged if
        `boxes` is. It has the type of `features`, and `D = C / (Gh * Gw)` channels.

    References:
        Dai et al., "R-FCN: Object Detection via Region-based Fully Convolutional Networks", 2016.
            https://arxiv.org/abs/1605.06409

    Examples:
        >>> channel_numbers = tf.broadcast_to(tf.range(4.0), [1, 8, 8, 4])
        >>> ps_roi_pool(channel_numbers, [[0, 0, 8, 8]], 2)[0, :, :, 0].numpy().tolist()
        [[0.0, 1.0], [2.0, 3.0]]
    """
    options = checked(
        PsRoiPoolOptions,
        output_size=output_size,
        group_size=group_size,
        spatial_scale=spatial_scale,
        mode=mode,
        convention=convention,
    )
    given = Boxes(boxes, batch_indices, boxes_per_image, valid, box_format)
    return _pool({"features": features}, given, options, flatten, data_format)


@help_from(roi_align)
@public_op
def ps_roi_align(
    features: TensorLike,
    boxes: TensorLike | tf.RaggedTensor,
    output_size: Size,
    *,
    group_size: Size | None = None,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    aligned: bool = True,
    mode: Literal["avg", "max"] = "avg",
    batch_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    valid: TensorLike | None = None,
    flatten: bool = False,
    box_format: AxisAlignedFormat = "xyxy",
    data_format: DataFormat = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Position-sensitive pooling from bilinear samples, in which each bin reads its own channels.

    Samples lie as in `roi_align`. Output `(i, j, c)` reads channel `(c * Gh + i * Gh // h) * Gw + j
    * Gw // w`. It is differentiable in `features`, and `boxes` has no gradient.

    The boxes are given in any of the forms of `roi_align`.

    Args:
        features: `[N, H, W, C]`, the feature maps of N images, of float16, bfloat16, float32 or
            float64.
        output_size: The number of bins that each box is cut into: an int, or `(h, w)`.
        group_size: `(Gh, Gw)`, the grid of channel groups. By default it is `output_size`. C must
            be a multiple of `Gh * Gw`.
        spatial_scale: Map pixels for each image pixel: 1 / 16 for a backbone with a stride of 16.
        sampling_ratio: Bilinear samples along each side of a bin, or 0 for about one for each map
            pixel.
        aligned: If True (the default, as in detectron2), shift boxes by half a feature pixel so
            that they line up with the image. Pass False for weights from torchvision, whose default
            that is.
        mode: Whether a bin gives the mean (`"avg"`) or the maximum (`"max"`) of its samples.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`. In a relative format, `(0, 0, 1, 1)` is the whole map.

    Returns:
        `[R, h, w, D]` for a flat list of boxes, and otherwise `[N, K, h, w, D]`, which is ragged if
        `boxes` is. It has the type of `features`, and `D = C / (Gh * Gw)` channels.

    References:
        Dai et al., "R-FCN: Object Detection via Region-based Fully Convolutional Networks", 2016.
            https://arxiv.org/abs/1605.06409
        Li et al., "Light-Head R-CNN", 2017. https://arxiv.org/abs/1711.07264

    Examples:
        >>> channel_numbers = tf.broadcast_to(tf.range(4.0), [1, 8, 8, 4])
        >>> ps_roi_align(channel_numbers, [[0, 0, 8, 8]], 2)[0, :, :, 0].numpy().tolist()
        [[0.0, 1.0], [2.0, 3.0]]
    """
    options = checked(
        PsRoiAlignOptions,
        output_size=output_size,
        group_size=group_size,
        spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
        mode=mode,
    )
    given = Boxes(boxes, batch_indices, boxes_per_image, valid, box_format)
    return _pool({"features": features}, given, options, flatten, data_format)


def _pool(
    features: dict[str, Any], given: Boxes, options: RoiOptions, flatten: bool, data_format: str
) -> Any:
    """Takes maps and boxes to the form of a back end, and the result back.

    `features` has the maps, by the names that errors give them.
    """
    check, box_format = Arguments(options.function), given.box_format
    channels_first = check.channels_first(data_format)
    flatten = flag(check, "flatten", flatten)
    rotated = _ROTATED.get(type(options))
    formats = BOX_FORMATS if rotated else AXIS_ALIGNED_FORMATS
    if check.choice("box_format", box_format, formats) in ROTATED_FORMATS and rotated:
        options = rotated(**vars(options), box_format=box_format)
    maps = check.maps(features, or_bytes=isinstance(options, RoiAlignOptions))
    maps = [to_channels_last(x, channels_first) for x in maps]

    flat = flatten_boxes(check, maps[0], given)
    is_ready = box_format == kernel_format(box_format)
    boxes = flat.boxes if is_ready else to_xyxy(check, "boxes", flat.boxes, box_format)
    if is_relative(box_format):
        boxes = _in_pixels(check, boxes, maps[0], options)
    if use_native():
        values, argmax = native.pool(maps, boxes, flat.batch_indices, options)
    else:
        trusted = flat.has_equal_rows
        values, argmax = portable.pool(maps, boxes, flat.batch_indices, options, trusted)

    def finish(rows: tf.Tensor) -> Pooled:
        rows = from_channels_last(rows, channels_first)
        return rows if flatten else flat.unflatten(rows)

    return finish(values) if argmax is None else ValuesAndArgmax(finish(values), finish(argmax))


def _in_pixels(
    check: Arguments, boxes: tf.Tensor, features: tf.Tensor, options: RoiOptions
) -> tf.Tensor:
    """Scales relative corners, so that (0, 0, 1, 1) is the whole of the first map."""
    if isinstance(options, OneMapOptions) and options.spatial_scale != 1:
        rule = "be left at 1 with a relative box_format"
        raise check.error(ValueError, "spatial_scale", rule, text_of(options.spatial_scale))
    size = whole_image(lengths(features, 4)[1:3], boxes.dtype)
    if isinstance(options, MultilevelRoiAlignOptions):
        size *= options.strides[0]
    has_end_pixel = options.convention in ("roi_pool", "paddle")
    return boxes * size - [0, 0, 1, 1] if has_end_pixel else boxes * size
