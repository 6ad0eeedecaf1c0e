"""The public functions that pool and unpool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import Arguments, as_int32, checked, lengths
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.public import DataFormat, Size, TensorLike, public_op
from tf_roi_ops._ops.max_pool import native, portable
from tf_roi_ops._ops.max_pool.options import MaxPoolWithMaskOptions


class ValuesAndMask(NamedTuple):
    """The result of `max_pool_with_mask`.

    Attributes:
        values: `[N, h, w, C]`, the maximum of each window.
        mask: int32 of that shape: where each maximum was, as `y * W + x` in the unpadded map.
    """

    values: tf.Tensor
    mask: tf.Tensor


@public_op
def max_pool_with_mask(
    features: TensorLike,
    pool_size: Size,
    strides: Size | None = None,
    *,
    padding: Size | Literal["valid", "same"] = 0,
    ceil_mode: bool = False,
    data_format: DataFormat = "channels_last",
    name: str | None = None,
) -> ValuesAndMask:
    """Max pooling that also says where each maximum was.

    Ties go to the first cell in row-major order, and neither NaN nor padding ever wins. The
    gradient goes to the winning cell alone.

    Args:
        features: `[N, H, W, C]`, the feature maps of N images, of float16, bfloat16, float32 or
            float64.
        pool_size: The window: an int, or `(height, width)`.
        strides: The step between windows. By default it is `pool_size`.
        padding: Cells on each side, as an int or a pair, or else `"valid"` or `"same"`.
        ceil_mode: If True, keep a last window that hangs over the end, if it starts within the
            input.
        data_format: With `"channels_first"`, the input and both results are `[N, C, H, W]`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `ValuesAndMask(values, mask)`, both `[N, h, w, C]`.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.

    References:
        Badrinarayanan et al., "SegNet: A Deep Convolutional Encoder-Decoder Architecture for Image
            Segmentation", 2017. https://arxiv.org/abs/1511.00561

    Examples:
        >>> values, mask = max_pool_with_mask(tf.reshape([1.0, 5, 2, 0], [1, 1, 4, 1]), (1, 2))
        >>> values.numpy().ravel().tolist(), mask.numpy().ravel().tolist()
        ([5.0, 2.0], [1, 2])
    """
    check = Arguments("max_pool_with_mask")
    options = checked(
        MaxPoolWithMaskOptions,
        pool_size=pool_size,
        strides=strides,
        padding=padding,
        ceil_mode=ceil_mode,
    )
    features = check.features("features", features)
    pool = native.max_pool_with_mask if use_native() else portable.max_pool_with_mask
    if not check.channels_first(data_format):
        return ValuesAndMask(*pool(features, options))
    pooled = pool(_as_planes(features), options)
    return ValuesAndMask(*(_from_planes(x, features) for x in pooled))


@public_op
def max_unpool(
    values: TensorLike,
    mask: TensorLike,
    output_size: Size | TensorLike,
    *,
    data_format: DataFormat = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """Undoes max pooling: writes each value where its mask says, in a map of zeros.

    Of several values for one cell, the last in row-major order stays, and only it gets a gradient.

    Args:
        values: `[N, h, w, C]`, of float16, bfloat16, float32 or float64.
        mask: Integers of that shape: `y * W + x`, as from `max_pool_with_mask`, or -1 to skip the
            value.
        output_size: `(H, W)`, as ints or as a tensor such as `tf.shape(before_pooling)[1:3]`.
        data_format: With `"channels_first"`, the inputs and the result are `[N, C, H, W]`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[N, H, W, C]`, in the type of `values`.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if the mask names no cell of the result.

    References:
        Badrinarayanan et al., "SegNet: A Deep Convolutional Encoder-Decoder Architecture for Image
            Segmentation", 2017. https://arxiv.org/abs/1511.00561

    Examples:
        >>> values, mask = max_pool_with_mask(tf.reshape([1.0, 5, 2, 0], [1, 1, 4, 1]), (1, 2))
        >>> max_unpool(values, mask, (1, 4)).numpy().ravel().tolist()
        [0.0, 5.0, 2.0, 0.0]
    """
    check = Arguments("max_unpool")
    values = check.features("values", values)
    mask = as_int32(check.rank_four("mask", check.integers("mask", mask)))
    size = check.sides("output_size", output_size)
    unpool = native.max_unpool if use_native() else portable.max_unpool
    if not check.channels_first(data_format):
        return unpool(values, mask, size)
    if not mask.shape.is_compatible_with(values.shape):
        raise check.error(ValueError, "mask", f"have shape {values.shape}", mask.shape)
    planes = unpool(_as_planes(values), _as_planes(mask), size)
    return _from_planes(planes, values)


def _as_planes(x: tf.Tensor) -> tf.Tensor:
    """Channels are independent, so `[N, C, H, W]` is N * C images of one channel: no transpose."""
    images, channels, height, width = lengths(x, 4)
    return _reshape(x, [images * channels, height, width, 1])


def _from_planes(planes: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    return _reshape(planes, [*lengths(like, 4)[:2], *lengths(planes, 4)[1:3]])


def _reshape(tensor: tf.Tensor, shape: Sequence[Length]) -> tf.Tensor:
    """Keeps a mask on its device. TensorFlow reshapes int32 on the host, wherever the tensor is."""
    if tensor.dtype != tf.int32 or not use_native() or context.target().is_exported:
        return tf.reshape(tensor, shape)
    return tf.bitcast(tf.reshape(tf.bitcast(tensor, tf.uint32), shape), tf.int32)
