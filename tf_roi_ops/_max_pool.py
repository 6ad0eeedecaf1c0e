"""Max pooling that remembers its winners, and its inverse."""

from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops import _backend
from tf_roi_ops._core.arguments import Arguments, as_int32, lengths, options_from
from tf_roi_ops._core.public import Size, TensorLike, no_autograph
from tf_roi_ops._options import DATA_FORMAT, MaxPoolWithMaskOptions


class ValuesAndMask(NamedTuple):
    values: tf.Tensor
    mask: tf.Tensor


@no_autograph
def max_pool_with_mask(
    features: TensorLike,
    pool_size: Size,
    strides: Size | None = None,
    *,
    padding: Size | str = MaxPoolWithMaskOptions.padding,
    ceil_mode: bool = MaxPoolWithMaskOptions.ceil_mode,
    data_format: str = DATA_FORMAT,
    name: str | None = None,
) -> ValuesAndMask:
    """Max pooling that also says where each maximum was.

    Ties go to the first cell in row-major order, and neither NaN nor padding ever wins. The
    gradient goes to the winning cell alone.

    Args:
        features: `[N, H, W, C]`, of float16, bfloat16, float32 or float64.
        pool_size: The window, an int or `(height, width)`.
        strides: By default `pool_size`.
        padding: Cells on each side, as an int or a pair; `"valid"`; or `"same"`.
        ceil_mode: Keeps a last window that hangs over the end, if it starts within the input.
        data_format: `"channels_first"` takes and gives `[N, C, H, W]`.
        name: A name scope for the ops.

    Returns:
        `(values, mask)`, both `[N, h, w, C]`. `mask` is int32, `y * W + x` in the unpadded map.

    >>> values, mask = max_pool_with_mask(tf.reshape([1.0, 5, 2, 0], [1, 1, 4, 1]), (1, 2))
    >>> values.numpy().ravel().tolist(), mask.numpy().ravel().tolist()
    ([5.0, 2.0], [1, 2])
    """
    check = Arguments("max_pool_with_mask")
    options = options_from(
        MaxPoolWithMaskOptions,
        {},
        pool_size=pool_size,
        strides=strides,
        padding=padding,
        ceil_mode=ceil_mode,
    )
    with tf.name_scope(name or check.function):
        features, backend = check.features("features", features), _backend.current()
        if not check.channels_first(data_format):
            return ValuesAndMask(*backend.max_pool_with_mask(features, options))
        pooled = backend.max_pool_with_mask(_as_planes(backend, features), options)
        return ValuesAndMask(*(_from_planes(backend, x, features) for x in pooled))


@no_autograph
def max_unpool(
    values: TensorLike,
    mask: TensorLike,
    output_size: Size | TensorLike,
    *,
    data_format: str = DATA_FORMAT,
    name: str | None = None,
) -> tf.Tensor:
    """Writes each value at its mask in a map of zeros (SegNet).

    Of several values for one cell, the last in row-major order stays, and only it gets a gradient.

    Args:
        values: `[N, h, w, C]`, of float16, bfloat16, float32 or float64.
        mask: Integers of that shape, `y * W + x` or -1 to skip the value.
        output_size: `(H, W)`, as ints or as a tensor such as `tf.shape(before_pooling)[1:3]`.
        data_format: `"channels_first"` takes and gives `[N, C, H, W]`.
        name: A name scope for the ops.

    Returns:
        `[N, H, W, C]`, of the type of `values`.

    >>> values, mask = max_pool_with_mask(tf.reshape([1.0, 5, 2, 0], [1, 1, 4, 1]), (1, 2))
    >>> max_unpool(values, mask, (1, 4)).numpy().ravel().tolist()
    [0.0, 5.0, 2.0, 0.0]
    """
    check = Arguments("max_unpool")
    with tf.name_scope(name or check.function):
        values = check.features("values", values)
        mask = as_int32(check.rank_four("mask", check.integers("mask", mask)))
        size, backend = check.sides("output_size", output_size), _backend.current()
        if not check.channels_first(data_format):
            return backend.max_unpool(values, mask, size)
        if not mask.shape.is_compatible_with(values.shape):
            raise check.error(ValueError, "mask", f"have shape {values.shape}", mask.shape)
        planes = backend.max_unpool(_as_planes(backend, values), _as_planes(backend, mask), size)
        return _from_planes(backend, planes, values)


def _as_planes(backend: _backend.Backend, x: tf.Tensor) -> tf.Tensor:
    """Channels are independent, so `[N, C, H, W]` is N * C images of one channel: no transpose."""
    images, channels, height, width = lengths(x, 4)
    return backend.reshape(x, [images * channels, height, width, 1])


def _from_planes(backend: _backend.Backend, planes: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    return backend.reshape(planes, [*lengths(like, 4)[:2], *lengths(planes, 4)[1:3]])
