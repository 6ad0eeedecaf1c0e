import tensorflow as tf


def move_channels(maps: tf.Tensor, to_front: bool) -> tf.Tensor:
    return tf.transpose(maps, [0, 3, 1, 2] if to_front else [0, 2, 3, 1])
