"""The backbone of all three detectors, and their training step."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from tf_roi_ops import layers as roi_layers

CHANNELS = 64
DETECTIONS = 100


def feature_pyramid(finest_stride: int, deformable: bool) -> keras.Model:
    def block(x: Any, channels: int, stride: int, deforms: bool = False) -> Any:
        convolution = roi_layers.DeformConv2D if deforms else layers.Conv2D
        x = convolution(channels, 3, stride, "same", use_bias=False)(x)
        return layers.ReLU()(layers.BatchNormalization(momentum=0.95)(x))

    images = keras.Input((None, None, 3))
    x = block(block(layers.Rescaling(1 / 128, -1)(images), 16, 2), 32, finest_stride // 4)
    maps = []
    for channels in (64, 96, 128):
        x = block(x, channels, 2)
        x = x + block(x, channels, 1, deformable)
        maps.append(layers.Conv2D(CHANNELS, 1)(x))
    for level in (1, 0):
        maps[level] = maps[level] + layers.UpSampling2D()(maps[level + 1])
    return keras.Model(images, maps, name="pyramid")


def decode(references: tf.Tensor, deltas: tf.Tensor) -> tf.Tensor:
    bounded = tf.clip_by_value(deltas * 0.2, -3, 3)  # They pass through exp.
    return keras.utils.bounding_boxes.decode_deltas_to_boxes(references, bounded, "xyxy", "xyxy")


class Detector(keras.Model):
    """Takes `[N, H, W, 3]` images from 0 to 255, whose sides are multiples of 32.

    It gives the `boxes`, `labels` and `scores` of the best `DETECTIONS` objects of each image.
    Padding has a score of 0 and a label of -1.
    """

    strides = (8, 16, 32)
    has_masks = False
    loss_names: tuple[str, ...]

    def __init__(self, classes: list[str], deformable: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes, self.deformable = list(classes), deformable
        self.pyramid = feature_pyramid(self.strides[0], deformable)
        self.means = [keras.metrics.Mean(name=name) for name in ("loss", *self.loss_names)]

    @property
    def metrics(self) -> list[keras.Metric]:
        return self.means

    def call(self, images: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.detect(self.pyramid(images, training=False), tuple(images.shape[1:3]))

    def detect(self, maps: list[tf.Tensor], size: tuple[int, int]) -> dict[str, tf.Tensor]:
        raise NotImplementedError

    def detection_losses(self, *batch: tf.Tensor) -> list[tf.Tensor]:
        """A loss for each of `loss_names`, from images, boxes, labels and perhaps masks."""
        raise NotImplementedError

    def train_step(self, data: tuple[tf.Tensor, ...]) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            losses = self.detection_losses(*data)
            total = tf.add_n(losses)
        self.optimizer.apply(tape.gradient(total, self.trainable_weights), self.trainable_weights)
        for mean, loss in zip(self.means, [total, *losses], strict=True):
            mean.update_state(loss)
        return {mean.name: mean.result() for mean in self.means}

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"classes": list(self.classes), "deformable": self.deformable}
