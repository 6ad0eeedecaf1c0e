"""The compiled transposition."""

import tensorflow as tf

from tf_roi_ops import _portable
from tf_roi_ops._core import raw_ops
from tf_roi_ops._core.context import in_xla


def move_channels(maps: tf.Tensor, to_front: bool) -> tf.Tensor:
    # XLA can often fold a transposition of its own into a neighbour.
    if in_xla() or maps.shape.rank != 4 or not maps.dtype.is_floating:
        return _portable.move_channels(maps, to_front)
    return raw_ops.call("MoveChannels", maps, to_front=to_front)


@raw_ops.gradient_of("MoveChannels")
def _gradient(op: tf.Operation, upstream: tf.Tensor) -> tf.Tensor:
    return raw_ops.call("MoveChannels", upstream, to_front=not op.get_attr("to_front"))
