"""Between `[N, C, H, W]` and `[N, H, W, C]`, which is all that the back ends take."""

import tensorflow as tf

from tf_roi_ops import _backend


def to_channels_last(maps: tf.Tensor, channels_first: bool) -> tf.Tensor:
    return _backend.current().move_channels(maps, to_front=False) if channels_first else maps


def from_channels_last(maps: tf.Tensor, channels_first: bool) -> tf.Tensor:
    return _backend.current().move_channels(maps, to_front=True) if channels_first else maps
