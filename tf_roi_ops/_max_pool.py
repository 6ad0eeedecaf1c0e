"""Max pooling that remembers its winners, and its inverse."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roi_ops import _raw
from tf_roi_ops._arguments import Arguments, Size, TensorLike, lengths, plain

_WINDOW_ATTRS = ("pool_size", "strides", "padding", "same", "ceil_mode")


class ValuesAndMask(NamedTuple):
    values: tf.Tensor
    mask: tf.Tensor


def max_pool_with_mask(
    features: TensorLike,
    pool_size: Size,
    strides: Size | None = None,
    *,
    padding: Size | str = 0,
    ceil_mode: bool = False,
    data_format: str = "channels_last",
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
    same = False
    if isinstance(padding, str):
        same, padding = check.choice("padding", padding.lower(), ("valid", "same")) == "same", 0
    attrs = {
        "pool_size": check.pair("pool_size", pool_size),
        "strides": check.pair("strides", pool_size if strides is None else strides),
        "padding": check.pair("padding", padding),
        "same": same,
        "ceil_mode": check.flag("ceil_mode", ceil_mode),
    }
    with tf.name_scope(name or check.function):
        features = check.features("features", features)
        if not check.channels_first(data_format):
            return ValuesAndMask(*_raw.call("MaxPoolWithMask", features, **attrs))
        pooled = _raw.call("MaxPoolWithMask", _as_planes(features), **attrs)
        return ValuesAndMask(*(_from_planes(x, features) for x in pooled))


def max_unpool(
    values: TensorLike,
    mask: TensorLike,
    output_size: Size | TensorLike,
    *,
    data_format: str = "channels_last",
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
        mask = check.rank_four("mask", check.integers("mask", mask))
        if mask.dtype != tf.int32:  # On int32, this would go through the host.
            mask = tf.saturate_cast(mask, tf.int32)  # What is out of range stays so.
        extent = tf.zeros([*_sides(check, output_size), 0])
        if not check.channels_first(data_format):
            return _raw.call("MaxUnpool", values, mask, extent)
        if not mask.shape.is_compatible_with(values.shape):
            raise check.error(ValueError, "mask", f"have shape {values.shape}", mask.shape)
        planes = _raw.call("MaxUnpool", _as_planes(values), _as_planes(mask), extent)
        return _from_planes(planes, values)


def _sides(check: Arguments, size: Any) -> list[int | tf.Tensor]:
    size = plain(size)
    if tf.is_tensor(size):
        size = check.integers("output_size", size)
        if size.shape.rank != 0 and not size.shape.is_compatible_with([2]):
            raise check.error(ValueError, "output_size", "have shape [] or [2]", size.shape)
        size = size if size.shape.rank == 0 else tf.unstack(size, 2)
    sides = size if isinstance(size, Sequence) else (size, size)
    if len(sides) != 2:
        raise check.error(ValueError, "output_size", "be an int or (height, width)", size)

    def one(side: Any) -> int | tf.Tensor:
        if tf.is_tensor(side):
            return tf.saturate_cast(check.integers("output_size", side), tf.int32)
        if not 0 <= check.whole("output_size", side) < 2**31:
            raise check.error(ValueError, "output_size", "be from 0 to 2147483647", size)
        return side

    return [one(side) for side in sides]


def _reshape(x: tf.Tensor, shape: list[int | tf.Tensor]) -> tf.Tensor:
    """TensorFlow reshapes int32 on the host, wherever the tensor is."""
    if x.dtype != tf.int32:
        return tf.reshape(x, shape)
    return tf.bitcast(tf.reshape(tf.bitcast(x, tf.uint32), shape), tf.int32)


def _as_planes(x: tf.Tensor) -> tf.Tensor:
    """Channels are independent, so `[N, C, H, W]` is N * C images of one channel: no transpose."""
    images, channels, height, width = lengths(x, 4)
    return _reshape(x, [images * channels, height, width, 1])


def _from_planes(planes: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    return _reshape(planes, [*lengths(like, 4)[:2], *lengths(planes, 4)[1:3]])


@_raw.gradient_of("MaxPoolWithMask")
def _pool_gradient(op: tf.Operation, upstream: tf.Tensor, _: Any) -> tf.Tensor:
    attrs = _raw.attrs_of(op, _WINDOW_ATTRS)
    return _raw.call("MaxPoolWithMaskGrad", op.inputs[0], upstream, op.outputs[1], **attrs)


@_raw.gradient_of("MaxPoolWithMaskGrad")
def _pool_second_gradient(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    attrs = _raw.attrs_of(op, _WINDOW_ATTRS)
    return [None, _raw.call("MaxPoolWithMaskAtArgmax", upstream, op.inputs[2], **attrs), None]


@_raw.gradient_of("MaxPoolWithMaskAtArgmax")
def _at_argmax_gradient(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    features, mask = op.inputs
    attrs = _raw.attrs_of(op, _WINDOW_ATTRS)
    return [_raw.call("MaxPoolWithMaskGrad", features, upstream, mask, **attrs), None]


@_raw.gradient_of("MaxUnpool")
def _unpool_gradient(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    return [_raw.call("MaxUnpoolGrad", upstream, op.inputs[1]), None, None]


@_raw.gradient_of("MaxUnpoolGrad")
def _unpool_second_gradient(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    unpooled, mask = op.inputs
    extent = tf.zeros([*lengths(unpooled, 4)[1:3], 0])
    return [_raw.call("MaxUnpool", upstream, mask, extent), None]
