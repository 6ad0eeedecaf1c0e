"""A small Deformable DETR. It needs no NMS, and its whole training step runs under XLA."""

from typing import Any

import keras
import tensorflow as tf

from examples.detection.backbones import CHANNELS
from examples.detection.detector import DETECTIONS, Detector
from examples.detr.transformer import Transformer
from tf_roi_ops import box_iou, linear_assignment, take
from tf_roi_ops.losses import IoULoss

PROPOSALS_FOR_A_TARGET = 4


def set_losses(
    boxes: tf.Tensor, logits: tf.Tensor, targets: tf.Tensor, labels: tf.Tensor
) -> list[tf.Tensor]:
    """The losses of classes and of boxes, after each target has been given one query in each layer.

    `boxes` is `[B, layers, Q, 4]` and `logits` `[B, layers, Q, C]`. `targets` is `[B, T, 4]`, and
    `labels` has -1 for padding.
    """
    _, depth, queries, classes = logits.shape
    scores, most = tf.sigmoid(tf.stop_gradient(logits)), targets.shape[1]
    of_class = tf.einsum("blqc,btc->blqt", scores, tf.one_hot(labels, classes))
    giou = box_iou(
        tf.reshape(tf.stop_gradient(boxes), [-1, depth * queries, 4]), targets, mode="giou"
    )
    costs = -of_class - 2 * tf.reshape(giou, [-1, depth, queries, most])
    # All layers of all images are one call.
    matches = linear_assignment(costs, valid=labels[:, None] >= 0).indices  # [B, layers, Q]

    matched = take(targets, matches, batch_dims=1)
    wanted = tf.one_hot(take(labels, matches, fill=-1, batch_dims=1), classes)
    # Varifocal loss: a matched query's score should be its IoU, and easy negatives count little.
    quality = wanted * box_iou(tf.stop_gradient(boxes), matched, paired=True)[..., None]
    errors = tf.nn.sigmoid_cross_entropy_with_logits(quality, logits)
    weights = wanted + (1 - wanted) * 0.75 * scores**2
    class_loss = tf.reduce_sum(weights * errors) / tf.maximum(tf.reduce_sum(wanted), 1)
    return [class_loss, 2 * IoULoss("giou")(matched, boxes)]


def transformer_losses(
    outputs: list[tuple[tf.Tensor, tf.Tensor]], targets: tf.Tensor, labels: tf.Tensor
) -> list[tf.Tensor]:
    """The encoder learns sooner from several proposals for each target, so those are repeated."""
    (proposals, objectness), *decoded = outputs
    repeated = (tf.repeat(x, PROPOSALS_FOR_A_TARGET, 1) for x in (targets, labels))
    boxes, logits = (tf.stack(x, 1) for x in zip(*decoded, strict=True))
    return [
        *set_losses(proposals[:, None], objectness[:, None], *repeated),
        *set_losses(boxes, logits, targets, labels),
    ]


@keras.saving.register_keras_serializable(package="examples")
class DETR(Detector):
    loss_names = ("proposal_class", "proposal_giou", "class", "box_giou")

    def __init__(self, classes: list[str], **kwargs: Any) -> None:
        super().__init__(classes, **kwargs)
        self.transformer = Transformer(
            len(classes), len(self.strides), CHANNELS, heads=4, depths=(1, 2), queries=DETECTIONS
        )

    def detect(self, maps: list[tf.Tensor], size: tuple[int, int]) -> dict[str, tf.Tensor]:
        boxes, logits = self.transformer(maps, size=size)[-1]
        return {
            "boxes": tf.clip_by_value(boxes, 0, size[::-1] * 2),
            "labels": tf.argmax(logits, 2, tf.int32),
            "scores": tf.sigmoid(tf.reduce_max(logits, 2)),
        }

    def detection_losses(self, *batch: tf.Tensor) -> list[tf.Tensor]:
        images, targets, labels = batch
        maps = self.pyramid(images, training=True)
        return transformer_losses(
            self.transformer(maps, size=tuple(images.shape[1:3])), targets, labels
        )
