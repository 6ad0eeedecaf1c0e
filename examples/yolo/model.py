"""A one-stage detector in the manner of YOLOv8: each pixel of two maps predicts one object."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from examples.detection.backbones import CHANNELS
from examples.detection.detector import DETECTIONS, Detector
from tf_roi_ops import box_iou, match_task_aligned, multiclass_nms, take
from tf_roi_ops.losses import IoULoss


def make_anchors(size: tuple[int, int], strides: tuple[int, ...]) -> np.ndarray:
    """`[A, 3]`: the x, the y and the stride of each pixel of each map."""
    anchors = []
    for stride in strides:
        y, x = np.mgrid[: size[0] // stride, : size[1] // stride].reshape(2, -1) + 0.5
        anchors.append(np.stack([x, y, np.ones_like(x)], 1) * stride)
    return np.concatenate(anchors, dtype=np.float32)


def branch(outputs: int, bias: float) -> keras.Sequential:
    head = keras.Sequential()
    for _ in range(2):
        head.add(layers.Conv2D(CHANNELS, 3, padding="same", use_bias=False))
        head.add(layers.BatchNormalization(momentum=0.95))
        head.add(layers.ReLU())
    start = keras.initializers.RandomNormal(stddev=0.05), keras.initializers.Constant(bias)
    head.add(layers.Conv2D(outputs, 1, kernel_initializer=start[0], bias_initializer=start[1]))
    head.add(layers.Reshape((-1, outputs)))
    return head


@keras.saving.register_keras_serializable(package="examples")
class YOLO(Detector):
    # The coarsest map only feeds these. A head on it would see too few objects to learn from.
    head_strides = (8, 16)
    loss_names, most_shift = ("class", "box_ciou"), 24

    def __init__(self, classes: list[str], **kwargs: Any) -> None:
        super().__init__(classes, **kwargs)
        # The batches are mirrored and shifted already. Leave this out if "up" tells classes apart.
        self.flip = layers.RandomFlip("vertical", bounding_box_format="xyxy")
        self.flip.built = True  # Only training calls it, and a loaded model would warn of that.
        # At first each box is three strides wide, and each score is 0.001.
        self.box_heads = [branch(4, 0.4) for _ in self.head_strides]
        self.class_heads = [branch(len(classes), -7) for _ in self.head_strides]

    def predictions(
        self, maps: list[tf.Tensor], anchors: np.ndarray, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Each anchor's box, `[B, A, 4]`, and its logits, `[B, A, C]`."""
        reach, logits = (
            tf.concat([head(x, training=training) for head, x in zip(heads, maps, strict=False)], 1)
            for heads in (self.box_heads, self.class_heads)
        )
        # How far the box reaches to the left, the top, the right and the bottom.
        reach = tf.exp(tf.minimum(reach, 5)) * anchors[:, 2:] * [-1, -1, 1, 1]
        return reach + anchors[:, [0, 1, 0, 1]], logits

    def detect(self, maps: list[tf.Tensor], size: tuple[int, int]) -> dict[str, tf.Tensor]:
        anchors = make_anchors(size, self.head_strides)
        boxes, logits = self.predictions(maps, anchors, training=False)
        boxes = tf.clip_by_value(boxes, 0, size[::-1] * 2)
        scores = tf.sigmoid(logits)
        found = multiclass_nms(boxes, scores, DETECTIONS, iou_threshold=0.7, score_threshold=0.01)
        # Box voting: each box becomes the mean of those like it, weighted by their scores.
        votes = tf.matmul(tf.one_hot(found.classes, len(self.classes)), scores, transpose_b=True)
        votes *= tf.cast(box_iou(found.boxes, boxes) > 0.7, tf.float32)
        boxes = votes @ boxes / tf.maximum(tf.reduce_sum(votes, 2, keepdims=True), 1e-9)
        return {"boxes": boxes, "labels": found.classes, "scores": found.scores}

    def detection_losses(self, *batch: tf.Tensor) -> list[tf.Tensor]:
        images, targets, labels = batch
        flipped = self.flip(
            {"images": images, "bounding_boxes": {"boxes": targets, "labels": labels}}
        )
        images, targets = flipped["images"], flipped["bounding_boxes"]["boxes"]
        anchors = make_anchors(images.shape[1:3], self.head_strides)
        boxes, logits = self.predictions(self.pyramid(images, training=True), anchors, True)
        matches, weights = match_task_aligned(
            boxes, tf.sigmoid(logits), anchors[:, :2], targets, labels, min_size=16
        )
        # An anchor should score its weight for its target's class, and 0 for the others.
        wanted = tf.one_hot(take(labels, matches, fill=-1), len(self.classes)) * weights[..., None]
        class_loss = tf.reduce_sum(keras.ops.binary_crossentropy(wanted, logits, from_logits=True))
        # Each match counts a little, or objects that are found badly at first would stay so.
        box_loss = IoULoss("ciou")(take(targets, matches), boxes, weights + 0.2)
        return [class_loss / tf.maximum(tf.reduce_sum(weights), 1), 10 * box_loss]
