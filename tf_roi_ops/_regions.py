"""The ops that pool boxes from feature maps."""

import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import tensorflow as tf

from tf_roi_ops import _backend
from tf_roi_ops._box_forms import flatten_boxes
from tf_roi_ops._boxes.formats import is_relative, to_kernel_format, whole_image
from tf_roi_ops._boxes.options import AXIS_ALIGNED_FORMATS, BOX_FORMATS, ROTATED_FORMATS
from tf_roi_ops._core.arguments import Arguments, lengths, options_from
from tf_roi_ops._core.options import flag, text_of
from tf_roi_ops._core.public import Size, TensorLike, no_autograph
from tf_roi_ops._ops.layout.api import from_channels_last, to_channels_last
from tf_roi_ops._options import (
    BOX_FORMAT,
    DATA_FORMAT,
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
    values: Pooled
    argmax: Pooled


class _Call(NamedTuple):
    """The arguments that all region ops share, and that no back end sees."""

    batch_indices: TensorLike | None
    boxes_per_image: TensorLike | None
    valid: TensorLike | None
    flatten: bool
    box_format: str
    data_format: str
    name: str | None


@no_autograph
def roi_align(
    features: TensorLike,
    boxes: TensorLike,
    output_size: Size,
    *,
    spatial_scale: float = RoiAlignOptions.spatial_scale,
    sampling_ratio: int = RoiAlignOptions.sampling_ratio,
    aligned: bool = RoiAlignOptions.aligned,
    mode: str = RoiAlignOptions.mode,
    batch_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    valid: TensorLike | None = None,
    flatten: bool = False,
    box_format: str = BOX_FORMAT,
    data_format: str = DATA_FORMAT,
    name: str | None = None,
) -> Pooled:
    """Pools each box into a grid of bins, from bilinear samples (Mask R-CNN).

    Differentiable in `features` to any order, and in `avg` mode once in `boxes`.

    Args:
        features: `[N, H, W, C]`, of float16, bfloat16, float32, float64 or uint8.
        boxes: In image pixels. `[N, K, 4]`; ragged `[N, (K), 4]`; `[R, 5]` with the batch index
            first; or `[R, 4]`, with `batch_indices`, with `boxes_per_image`, or for one image.
            A box with a NaN, infinite or enormous coordinate gives NaN and no gradient.
        output_size: The number of bins, an int or `(h, w)`.
        spatial_scale: Map pixels for each image pixel: 1 / 16 for a stride of 16.
        sampling_ratio: Samples along each side of a bin, or 0 for about one a map pixel.
        aligned: Whether pixel centres lie at half-integers. False is the original RoIAlign.
        mode: `"avg"` or `"max"` of a bin's samples.
        batch_indices: `[R]`, the image of each box. -1 marks padding, which gives zeros.
        boxes_per_image: `[N]`, summing to R, for boxes that are in the order of their images.
        valid: Bools with the leading shape of `boxes`. False marks padding, which gives zeros.
        flatten: Whether to give `[R, h, w, C]` for every form of boxes.
        box_format: One of Keras's names, such as `"yxyx"` or `"center_xywh"`. In a relative one,
            such as `"rel_xyxy"`, `(0, 0, 1, 1)` is the whole map. In a rotated one, such as
            `"rotated_degrees_cw"`, a box has one more number, and no gradient.
        data_format: `"channels_first"` takes `[N, C, H, W]` and gives `[..., C, h, w]`.
        name: A name scope for the ops.

    Returns:
        `[R, h, w, C]`, or `[N, K, h, w, C]`, ragged if `boxes` is. It has the type of `features`,
        or float32 for uint8.

    >>> ramp = tf.reshape(tf.range(25.0), [1, 5, 5, 1])
    >>> roi_align(ramp, [[1, 1, 3, 3]], 2)[0, :, :, 0].numpy().tolist()
    [[6.0, 7.0], [11.0, 12.0]]
    """
    options = options_from(
        RoiAlignOptions,
        {},
        output_size=output_size,
        spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
        mode=mode,
    )
    call = _Call(batch_indices, boxes_per_image, valid, flatten, box_format, data_format, name)
    return _pool({"features": features}, boxes, options, call)


@no_autograph
def multilevel_roi_align(
    features: Sequence[TensorLike],
    boxes: TensorLike,
    output_size: Size,
    *,
    strides: Sequence[float],
    canonical_size: float = MultilevelRoiAlignOptions.canonical_size,
    canonical_stride: float = MultilevelRoiAlignOptions.canonical_stride,
    sampling_ratio: int = MultilevelRoiAlignOptions.sampling_ratio,
    aligned: bool = MultilevelRoiAlignOptions.aligned,
    batch_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    valid: TensorLike | None = None,
    flatten: bool = False,
    box_format: str = BOX_FORMAT,
    data_format: str = DATA_FORMAT,
    name: str | None = None,
) -> Pooled:
    """`roi_align` on a feature pyramid, each box from the level that suits its size (FPN).

    A box reads the largest stride that is at most `canonical_stride * sqrt(area) / canonical_size`,
    or else the smallest. Results are in the order of the boxes. Differentiable in every level, with
    zeros for one that no box reads, and in `boxes`, with their levels held fixed.

    Args:
        features: A list of `[N, H, W, C]` maps that differ only in height and width.
        strides: Image pixels for each map pixel, one for each map and rising.
        canonical_size: The side of the smallest square that reads `canonical_stride`.

    The other arguments and the result are those of `roi_align`.

    >>> pyramid = [tf.fill([1, 64, 64, 1], 8.0), tf.fill([1, 32, 32, 1], 16.0)]
    >>> boxes = [[0, 0, 224, 224], [0, 0, 100, 100]]
    >>> tf.round(multilevel_roi_align(pyramid, boxes, 1, strides=[8, 16])).numpy().ravel().tolist()
    [16.0, 8.0]
    """
    maps = Arguments("multilevel_roi_align").levels(features)
    options = options_from(
        MultilevelRoiAlignOptions,
        {},
        output_size=output_size,
        strides=strides,
        canonical_size=canonical_size,
        canonical_stride=canonical_stride,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
    )
    options.check_levels(len(maps))
    call = _Call(batch_indices, boxes_per_image, valid, flatten, box_format, data_format, name)
    return _pool(maps, boxes, options, call)


@no_autograph
def roi_pool(
    features: TensorLike,
    boxes: TensorLike,
    output_size: Size,
    *,
    spatial_scale: float = RoiPoolOptions.spatial_scale,
    return_argmax: bool = RoiPoolOptions.return_argmax,
    batch_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    valid: TensorLike | None = None,
    flatten: bool = False,
    box_format: str = BOX_FORMAT,
    data_format: str = DATA_FORMAT,
    name: str | None = None,
) -> Pooled | ValuesAndArgmax:
    """Takes the maximum of each bin of whole pixels (Fast R-CNN).

    The box is rounded to map pixels and includes its end pixel. Ties go to the first cell in
    row-major order, NaN never wins, and an empty bin gives 0. The gradient goes to the winning
    cells; `boxes` has none.

    Args:
        return_argmax: Whether to return `(values, argmax)`. `argmax` is int32, shaped like
            `values`, and holds each winner's `y * W + x`, or -1 for an empty bin.

    The other arguments and the result are those of `roi_align`.

    >>> ramp = tf.reshape(tf.range(25.0), [1, 5, 5, 1])
    >>> roi_pool(ramp, [[0, 0, 3, 3]], 2)[0, :, :, 0].numpy().tolist()
    [[6.0, 8.0], [16.0, 18.0]]
    """
    options = options_from(
        RoiPoolOptions,
        {},
        output_size=output_size,
        spatial_scale=spatial_scale,
        return_argmax=return_argmax,
    )
    call = _Call(batch_indices, boxes_per_image, valid, flatten, box_format, data_format, name)
    return _pool({"features": features}, boxes, options, call)


@no_autograph
def ps_roi_pool(
    features: TensorLike,
    boxes: TensorLike,
    output_size: Size,
    *,
    group_size: Size | None = None,
    spatial_scale: float = PsRoiPoolOptions.spatial_scale,
    mode: str = PsRoiPoolOptions.mode,
    convention: str = PsRoiPoolOptions.convention,
    batch_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    valid: TensorLike | None = None,
    flatten: bool = False,
    box_format: str = BOX_FORMAT,
    data_format: str = DATA_FORMAT,
    name: str | None = None,
) -> Pooled:
    """Position-sensitive pooling of whole pixels: each bin reads its own channels (R-FCN).

    Output `(i, j, c)` reads channel `(c * Gh + i * Gh // h) * Gw + j * Gw // w`. Differentiable in
    `features`; `boxes` has no gradient.

    Args:
        group_size: `(Gh, Gw)`, by default `output_size`. C must be a multiple of `Gh * Gw`.
        mode: `"avg"` or `"max"` of a bin's cells.
        convention: Whose rounding to follow: `"chainercv"`, `"chainercv_0.9_gpu"`,
            `"chainercv_0.9_cpu"`, `"paddle"` or `"torchvision"`.

    The other arguments are those of `roi_align`. The result has `C / (Gh * Gw)` channels.

    >>> channel_numbers = tf.broadcast_to(tf.range(4.0), [1, 8, 8, 4])
    >>> ps_roi_pool(channel_numbers, [[0, 0, 8, 8]], 2)[0, :, :, 0].numpy().tolist()
    [[0.0, 1.0], [2.0, 3.0]]
    """
    options = options_from(
        PsRoiPoolOptions,
        {},
        output_size=output_size,
        group_size=group_size,
        spatial_scale=spatial_scale,
        mode=mode,
        convention=convention,
    )
    call = _Call(batch_indices, boxes_per_image, valid, flatten, box_format, data_format, name)
    return _pool({"features": features}, boxes, options, call)


@no_autograph
def ps_roi_align(
    features: TensorLike,
    boxes: TensorLike,
    output_size: Size,
    *,
    group_size: Size | None = None,
    spatial_scale: float = PsRoiAlignOptions.spatial_scale,
    sampling_ratio: int = PsRoiAlignOptions.sampling_ratio,
    aligned: bool = PsRoiAlignOptions.aligned,
    mode: str = PsRoiAlignOptions.mode,
    batch_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    valid: TensorLike | None = None,
    flatten: bool = False,
    box_format: str = BOX_FORMAT,
    data_format: str = DATA_FORMAT,
    name: str | None = None,
) -> Pooled:
    """Position-sensitive pooling with the channels of `ps_roi_pool` and the samples of `roi_align`.

    Differentiable in `features`; `boxes` has no gradient. The arguments are those of the two
    functions. The result has `C / (Gh * Gw)` channels.

    >>> channel_numbers = tf.broadcast_to(tf.range(4.0), [1, 8, 8, 4])
    >>> ps_roi_align(channel_numbers, [[0, 0, 8, 8]], 2)[0, :, :, 0].numpy().tolist()
    [[0.0, 1.0], [2.0, 3.0]]
    """
    options = options_from(
        PsRoiAlignOptions,
        {},
        output_size=output_size,
        group_size=group_size,
        spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
        mode=mode,
    )
    call = _Call(batch_indices, boxes_per_image, valid, flatten, box_format, data_format, name)
    return _pool({"features": features}, boxes, options, call)


def _pool(
    features: dict[str, TensorLike], boxes: TensorLike, options: RoiOptions, call: _Call
) -> Any:
    """The way from the arguments that all region ops share to a back end, and back."""
    check, backend = Arguments(options.function), _backend.current()
    channels_first = check.channels_first(call.data_format)
    flatten = flag(check, "flatten", call.flatten)
    rotated = _ROTATED.get(type(options))
    formats = BOX_FORMATS if rotated else AXIS_ALIGNED_FORMATS
    if check.choice("box_format", call.box_format, formats) in ROTATED_FORMATS and rotated:
        options = rotated(**vars(options), box_format=call.box_format)
    with tf.name_scope(call.name or check.function):
        maps = check.maps(features, or_bytes=isinstance(options, RoiAlignOptions))
        maps = [to_channels_last(x, channels_first) for x in maps]
        if len(maps) > 1:
            _warn_if_maps_grow(maps)
        flat = flatten_boxes(
            check,
            backend,
            maps[0],
            boxes,
            call.batch_indices,
            call.boxes_per_image,
            call.valid,
            call.box_format,
        )
        standard = to_kernel_format(check, "boxes", flat.boxes, call.box_format)
        if is_relative(call.box_format):
            standard = in_pixels(check, standard, maps[0], options)
        values, argmax = backend.pool_regions(maps, standard, flat.batch_indices, options)

        def finish(rows: tf.Tensor) -> Pooled:
            rows = from_channels_last(rows, channels_first)
            return rows if flatten else flat.unflatten(rows)

        return finish(values) if argmax is None else ValuesAndArgmax(finish(values), finish(argmax))


def _warn_if_maps_grow(maps: list[tf.Tensor]) -> None:
    areas = [x.shape[1:3].num_elements() for x in maps]
    if any(fine and coarse and fine < coarse for fine, coarse in pairwise(areas)):
        warnings.warn(
            "multilevel_roi_align: the maps in features grow while strides rise, so they seem to "
            "be in the wrong order. The finest map goes first.",
            stacklevel=5,
        )


def in_pixels(
    check: Arguments, boxes: tf.Tensor, features: tf.Tensor, options: RoiOptions
) -> tf.Tensor:
    """Scales relative corners, so that (0, 0, 1, 1) is the whole of the first map."""
    if isinstance(options, OneMapOptions) and options.spatial_scale != 1:
        rule = "be left at 1 with a relative box_format"
        raise check.error(ValueError, "spatial_scale", rule, text_of(options.spatial_scale))
    size = whole_image(lengths(features, 4)[1:3], boxes.dtype)
    if isinstance(options, MultilevelRoiAlignOptions):
        size *= options.strides[0]
    has_end_pixel = (
        isinstance(options, RoiPoolOptions) or getattr(options, "convention", "") == "paddle"
    )
    return boxes * size - [0, 0, 1, 1] if has_end_pixel else boxes * size
