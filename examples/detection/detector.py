"""What all detectors have in common: their result, and their training step."""

import json
from typing import Any

import keras
import tensorflow as tf

from examples.detection.backbones import feature_pyramid

DETECTIONS = 100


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
    most_shift = 8  # Of a training image, in pixels.
    loss_names: tuple[str, ...]

    def __init__(
        self,
        classes: list[str],
        deformable: bool = False,
        backbone: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        """`backbone` is the layout of a pretrained one, whose weights are loaded later."""
        super().__init__(**kwargs)
        self.classes, self.deformable = list(classes), deformable
        self.backbone = json.dumps(backbone)  # As text, which Keras does not search for layers.
        self.pyramid = feature_pyramid(self.strides[0], deformable, backbone)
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
        return super().get_config() | {
            "classes": list(self.classes),
            "deformable": self.deformable,
            "backbone": json.loads(self.backbone),
        }
