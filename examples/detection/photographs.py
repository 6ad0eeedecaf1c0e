"""Wraps a detector so that it takes a photograph as it is. This is what is exported."""

import json

import keras
import numpy as np
import tensorflow as tf

from examples.detection.detector import Detector


def resampling(length: tf.Tensor, scale: tf.Tensor, side: int) -> tf.Tensor:
    """The `[side, length]` matrix that resizes one axis, as Pillow's bicubic filter does.

    `tf.image.resize` cannot antialias in ONNX or LiteRT, and a large photograph would then look
    unlike those that the detector was trained on. Rows past the resized image are 0.
    """
    resized = tf.maximum(tf.round(tf.cast(length, tf.float32) * scale), 1)
    step, centres = (
        tf.cast(length, tf.float32) / resized,
        np.arange(side, dtype=np.float32)[:, None] + 0.5,
    )
    x = tf.abs(tf.cast(tf.range(length), tf.float32) + 0.5 - centres * step) / tf.maximum(step, 1)
    x = tf.minimum(x, 2)
    weights = tf.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    weights *= tf.cast(centres < resized, tf.float32)
    return weights / tf.maximum(tf.reduce_sum(weights, 1, keepdims=True), 1e-6)


class OnPhotographs(keras.Model):
    """Takes one uint8 `[H, W, 3]` RGB image of any size, and answers in that image's pixels.

    The results are the detector's without their batch axis, and `class_names`: a JSON list as UTF-8
    bytes, since not every runtime has strings.
    """

    signature = (tf.TensorSpec([None, None, 3], tf.uint8, name="image"),)

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector, self.built = detector, True
        self.canvas = tuple(detector.get_build_config()["input_shape"][1:3])

    def call(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        height, width = tf.shape(image)[0], tf.shape(image)[1]
        size = tf.cast(tf.stack([height, width]), tf.float32)
        scale = tf.reduce_min(self.canvas / size)
        # Into the top left of the canvas, as in training.
        pixels = tf.reshape(tf.cast(image, tf.float32), [1, height, width * 3])
        pixels = resampling(height, scale, self.canvas[0])[None] @ pixels
        pixels = tf.transpose(tf.reshape(pixels, [self.canvas[0], width, 3]), [1, 0, 2])
        pixels = tf.reshape(pixels, [1, width, self.canvas[0] * 3])
        pixels = resampling(width, scale, self.canvas[1])[None] @ pixels
        pixels = tf.transpose(tf.reshape(pixels, [1, *self.canvas[::-1], 3]), [0, 2, 1, 3])

        found = {k: x[0] for k, x in self.detector(tf.clip_by_value(pixels, 0, 255)).items()}
        found["boxes"] = tf.minimum(found["boxes"] / scale, tf.gather(size, [1, 0, 1, 0]))
        for axis, length in enumerate((height, width) if "masks" in found else (), 1):
            nearest = tf.cast((tf.cast(tf.range(length), tf.float32) + 0.5) * scale, tf.int32)
            nearest = tf.minimum(nearest, self.canvas[axis - 1] - 1)
            found["masks"] = tf.gather(found["masks"], nearest, axis=axis)
        names = json.dumps(list(self.detector.classes)).encode()
        return found | {"class_names": tf.constant(np.frombuffer(names, np.uint8))}
