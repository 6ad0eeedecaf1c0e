"""The Faster R-CNN, with a finer pyramid for small objects and a head for masks."""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from examples.faster_rcnn.model import FasterRCNN
from tf_roi_ops import crop_masks, paste_masks
from tf_roi_ops import layers as roi_layers

MASK_SIDE = 28
DRAWN_MASKS = 24


@keras.saving.register_keras_serializable(package="examples")
class MaskRCNN(FasterRCNN):
    """Also gives `masks`, `[N, DETECTIONS, H, W]` bools."""

    strides, has_masks = (4, 8, 16), True
    training_proposals, proposals = 160, 300
    loss_names = (*FasterRCNN.loss_names, "mask")

    def __init__(self, classes: list[str], **kwargs: Any) -> None:
        super().__init__(classes, **kwargs)
        self.mask_pool = roi_layers.MultiLevelRoIAlign(
            MASK_SIDE // 2, strides=self.strides, canonical_size=80, sampling_ratio=1
        )
        # All classes share one mask, which does nearly as well as one for each.
        self.mask_head = keras.Sequential(
            [
                *(layers.Conv2D(32, side, padding="same", activation="relu") for side in (1, 3, 3)),
                layers.Conv2D(4, 3, padding="same"),
            ]
        )

    def mask_logits(self, maps: list[tf.Tensor], boxes: tf.Tensor, valid: tf.Tensor) -> tf.Tensor:
        pooled = self.mask_pool(maps, boxes, valid=valid)
        quarters = self.mask_head(tf.reshape(pooled, [-1, *pooled.shape[2:]]))
        logits = tf.nn.depth_to_space(quarters, 2)
        return tf.reshape(logits, [-1, boxes.shape[1], MASK_SIDE, MASK_SIDE])

    def detect(self, maps: list[tf.Tensor], size: tuple[int, int]) -> dict[str, tf.Tensor]:
        found = super().detect(maps, size)
        masks = tf.sigmoid(self.mask_logits(maps, found["boxes"], found["labels"] >= 0))
        return found | {"masks": paste_masks(masks, found["boxes"], size)}

    def detection_losses(self, *batch: tf.Tensor) -> list[tf.Tensor]:
        images, targets, labels, masks = batch
        maps = self.pyramid(images, training=True)
        losses, proposals, matches = self.box_losses(maps, images.shape[1:3], targets, labels)
        # Matched proposals come first.
        proposals, matches = proposals[:, :DRAWN_MASKS], matches[:, :DRAWN_MASKS]
        loss = keras.losses.BinaryCrossentropy(
            True, axis=(2, 3), reduction="mean_with_sample_weight"
        )
        wanted = crop_masks(masks, proposals, matches, MASK_SIDE)
        return [
            *losses,
            loss(wanted, self.mask_logits(maps, proposals, matches >= 0), matches >= 0),
        ]
