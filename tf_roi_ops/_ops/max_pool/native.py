"""Calls the native ops of max pooling, and registers their gradients.

Once the winners are fixed, pooling is linear in the features. So its gradient op, and the op that
reads the cells that a mask names, are each other's gradient to any order.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roi_ops._core import raw_ops
from tf_roi_ops._core.arguments import lengths
from tf_roi_ops._core.raw_ops import Gradients
from tf_roi_ops._ops.max_pool.options import MaxPoolWithMaskOptions


def max_pool_with_mask(
    features: tf.Tensor, options: MaxPoolWithMaskOptions
) -> tuple[tf.Tensor, tf.Tensor]:
    return raw_ops.call("MaxPoolWithMask", features, **options.attributes())


def max_unpool(values: tf.Tensor, mask: tf.Tensor, size: Sequence[int | tf.Tensor]) -> tf.Tensor:
    return raw_ops.call("MaxUnpool", values, mask, tf.zeros([*size, 0]))


@raw_ops.gradient_of("MaxPoolWithMask")
def _pool_gradient(op: tf.Operation, upstream: tf.Tensor, _: Any) -> tf.Tensor:
    attrs = raw_ops.attrs_of(op)
    return raw_ops.call("MaxPoolWithMaskGrad", op.inputs[0], upstream, op.outputs[1], **attrs)


@raw_ops.gradient_of("MaxPoolWithMaskGrad")
def _pool_second_gradient(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    attrs = raw_ops.attrs_of(op)
    return [None, raw_ops.call("MaxPoolWithMaskAtArgmax", upstream, op.inputs[2], **attrs), None]


@raw_ops.gradient_of("MaxPoolWithMaskAtArgmax")
def _at_argmax_gradient(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    features, mask = op.inputs
    attrs = raw_ops.attrs_of(op)
    return [raw_ops.call("MaxPoolWithMaskGrad", features, upstream, mask, **attrs), None]


@raw_ops.gradient_of("MaxUnpool")
def _unpool_gradient(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    return [raw_ops.call("MaxUnpoolGrad", upstream, op.inputs[1]), None, None]


@raw_ops.gradient_of("MaxUnpoolGrad")
def _unpool_second_gradient(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    unpooled, mask = op.inputs
    return [max_unpool(upstream, mask, lengths(unpooled, 4)[1:3]), None]
