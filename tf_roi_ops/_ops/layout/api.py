"""Moves channels between `[N, C, H, W]` and `[N, H, W, C]`, which is all that the back ends take.

`tf.transpose` would take several times as long as the pooling that follows, so this has a native
op. It is too small for a module for each back end.
"""

import tensorflow as tf

from tf_roi_ops._core import context, raw_ops
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.frameworks import adapted


def to_channels_last(maps: tf.Tensor, channels_first: bool) -> tf.Tensor:
    return _move_channels(maps, to_front=False) if channels_first else maps


def from_channels_last(maps: tf.Tensor, channels_first: bool) -> tf.Tensor:
    return _move_channels(maps, to_front=True) if channels_first else maps


@adapted
def _move_channels(maps: tf.Tensor, to_front: bool) -> tf.Tensor:
    # XLA and converters can often fold a transposition of its own into a neighbouring op.
    can_fold = context.in_xla() or context.target().is_exported
    if use_native() and not can_fold and maps.shape.rank == 4 and maps.dtype.is_floating:
        return raw_ops.call("MoveChannels", maps, to_front=to_front)
    return tf.transpose(maps, [0, 3, 1, 2] if to_front else [0, 2, 3, 1])


@raw_ops.gradient_of("MoveChannels")
def _gradient(op: tf.Operation, upstream: tf.Tensor) -> tf.Tensor:
    return raw_ops.call("MoveChannels", upstream, to_front=not op.get_attr("to_front"))
