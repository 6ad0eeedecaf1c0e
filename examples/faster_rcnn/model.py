"""A small Faster R-CNN with a feature pyramid. All shapes are fixed, so XLA compiles it once."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from examples.detection.backbones import CHANNELS
from examples.detection.detector import DETECTIONS, Detector, decode
from tf_roi_ops import layers as roi_layers
from tf_roi_ops import match_boxes, multiclass_nms, nms, sample_matches, take
from tf_roi_ops.losses import IoULoss

ANCHOR_SHAPES = [
    (side * aspect, side / aspect) for side in (2.5, 3.5) for aspect in (0.75, 1, 1.33)
]
POOLINGS = ("roi_align", "roi_pool", "ps_roi_pool")
BINS = 7
DRAWN_ANCHORS, DRAWN_PROPOSALS = 256, 96


def make_anchors(height: int, width: int, strides: tuple[int, ...]) -> np.ndarray:
    """`[A, 4]`, in the order of the proposal network's outputs. Their shapes are in strides."""
    anchors = []
    for stride in strides:
        y, x = np.mgrid[: height // stride, : width // stride] + 0.5
        centres, half = np.stack([x, y], -1)[:, :, None], np.array(ANCHOR_SHAPES) / 2
        anchors.append(np.concatenate([centres - half, centres + half], -1).reshape(-1, 4) * stride)
    return np.concatenate(anchors, dtype=np.float32)


def class_loss(classes: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Class 0 is the background, and -1 is padding."""
    return keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=-1)(
        classes, logits
    )


@keras.saving.register_keras_serializable(package="examples")
class FasterRCNN(Detector):
    training_proposals, proposals = 96, 150
    loss_names: tuple[str, ...] = ("objectness", "proposal_giou", "class", "box_giou")

    def __init__(self, classes: list[str], pooling: str = "roi_align", **kwargs: Any) -> None:
        super().__init__(classes, **kwargs)
        self.pooling = pooling
        self.proposer = keras.Sequential(
            [
                layers.Conv2D(CHANNELS, 3, padding="same", activation="relu"),
                layers.Conv2D(len(ANCHOR_SHAPES) * 5, 1, kernel_initializer="zeros"),
            ]
        )
        if pooling == "roi_align":
            self.pool = roi_layers.MultiLevelRoIAlign(
                BINS, strides=self.strides, canonical_size=80, sampling_ratio=2
            )
        elif pooling == "roi_pool":
            self.pool = roi_layers.RoIPool(BINS, spatial_scale=1 / self.strides[0])
        else:
            self.to_groups = layers.Conv2D(8 * BINS * BINS, 1)
            self.pool = roi_layers.PSRoIPool(BINS, spatial_scale=1 / self.strides[0])
        # For each proposal: four deltas, a logit for the background, and one for each class.
        self.head = keras.Sequential(
            [
                layers.Dense(256, "relu"),
                layers.Dense(256, "relu"),
                layers.Dense(5 + len(classes), kernel_initializer="zeros"),
            ]
        )

    def score_anchors(
        self, maps: list[tf.Tensor], anchors: np.ndarray
    ) -> tuple[tf.Tensor, tf.Tensor]:
        levels = [tf.reshape(self.proposer(x), [tf.shape(x)[0], -1, 5]) for x in maps]
        outputs = tf.reshape(tf.concat(levels, 1), [-1, len(anchors), 5])
        return decode(anchors[None], outputs[..., :4]), outputs[..., 4]

    def refine(
        self, maps: list[tf.Tensor], proposals: tf.Tensor, valid: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        features = maps if self.pooling == "roi_align" else maps[0]
        if self.pooling == "ps_roi_pool":
            features = self.to_groups(features)
        pooled = self.pool(features, proposals, valid=valid)
        outputs = self.head(
            tf.reshape(pooled, [-1, proposals.shape[1], pooled.shape[2:].num_elements()])
        )
        return decode(proposals, outputs[..., :4]), outputs[..., 4:]

    def detect(self, maps: list[tf.Tensor], size: tuple[int, int]) -> dict[str, tf.Tensor]:
        boxes, logits = self.score_anchors(maps, make_anchors(*size, self.strides))
        proposed = nms(boxes, logits, self.proposals, iou_threshold=0.7).indices
        boxes, logits = self.refine(maps, take(boxes, proposed), proposed >= 0)
        found = multiclass_nms(
            tf.clip_by_value(boxes, 0, size[::-1] * 2),
            tf.nn.softmax(logits)[..., 1:],
            DETECTIONS,
            score_threshold=0.01,
            valid=proposed >= 0,
        )
        return {"boxes": found.boxes, "labels": found.classes, "scores": found.scores}

    def detection_losses(self, *batch: tf.Tensor) -> list[tf.Tensor]:
        images, targets, labels = batch
        maps = self.pyramid(images, training=True)
        return self.box_losses(maps, images.shape[1:3], targets, labels)[0]

    def box_losses(
        self, maps: list[tf.Tensor], size: tuple[int, int], targets: tf.Tensor, labels: tf.Tensor
    ) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor]:
        """Also gives the proposals that it drew, and their targets. Padding has a label of -1."""
        anchors = make_anchors(*size, self.strides)
        step, box_loss = tf.cast(self.optimizer.iterations, tf.int32), IoULoss()
        boxes, logits = self.score_anchors(maps, anchors)
        of_anchors = match_boxes(
            anchors, targets, positive_threshold=0.6, negative_threshold=0.35, keep_best=True
        ).indices
        drawn = sample_matches(of_anchors, DRAWN_ANCHORS, seed=[step, 0])
        is_object = take(tf.cast(of_anchors >= 0, tf.int32), drawn, fill=-1)
        objectness = take(logits, drawn)

        # The true boxes join the proposals, so the head learns from the first step.
        proposed = nms(boxes, logits, self.training_proposals, iou_threshold=0.7).indices
        proposals = tf.concat([tf.stop_gradient(take(boxes, proposed)), targets], 1)
        valid = tf.concat([proposed, labels], 1) >= 0
        of_proposals = match_boxes(proposals, targets, valid=valid).indices
        drawn = sample_matches(of_proposals, DRAWN_PROPOSALS, seed=[step, 1], positive_fraction=0.6)
        proposals, matches = take(proposals, drawn), take(of_proposals, drawn, fill=-1)
        refined, class_logits = self.refine(maps, proposals, drawn >= 0)
        losses = [
            class_loss(is_object, tf.stack([tf.zeros_like(objectness), objectness], -1)),
            box_loss(take(targets, of_anchors), boxes),
            class_loss(take(take(labels + 1, of_proposals), drawn, fill=-1), class_logits),
            box_loss(take(targets, matches), refined),
        ]
        return losses, proposals, matches

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"pooling": self.pooling}
