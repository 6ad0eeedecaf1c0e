"""A model with every layer in it."""

import keras
import numpy as np
import tensorflow as tf

from tests.ops import modules_named
from tests.support.inputs import random_boxes
from tf_roi_ops import layers


def rotated_layers(images, boxes):
    degrees = {"box_format": "rotated_degrees_ccw"}
    boxes = keras.layers.Concatenate(dtype="float32")([boxes, boxes[..., :1] * 20])
    pooled = layers.RoIAlign(2, **degrees)(images, boxes)
    return {
        "rotated": keras.ops.cast(pooled, "float32"),
        "rotated_kept": layers.NMS(4, iou_threshold=0.2, **degrees)(boxes, boxes[..., 1]).indices,
    }


def every_layer(stem=None):
    images, boxes = (
        keras.Input((None, None, 3), name="images"),
        keras.Input((None, 4), name="boxes"),
    )
    before = (stem or keras.layers.Conv2D(8, 3, padding="same"))(images)
    coarse, mask = layers.MaxPoolWithMask(2, padding="same")(before)
    fine = layers.MaxUnpool()(coarse, mask, like=before) + before
    scale, shift = (
        {"spatial_scale": 0.9},
        keras.layers.Dense(4, dtype="float32", kernel_initializer="zeros"),
    )
    moved = keras.layers.Add(dtype="float32")([boxes, shift(boxes)])
    pooled = [
        layers.RoIAlign(2, sampling_ratio=2, **scale)(fine, moved),
        layers.MultiLevelRoIAlign(2, strides=[1, 2], canonical_size=40)([fine, coarse], moved),
        layers.RoIPool(2, return_argmax=True, **scale)(fine, boxes).values,
        layers.PSRoIPool(2, convention="paddle", mode="max", **scale)(fine, boxes),
        layers.PSRoIAlign(2, aligned=False, **scale)(fine, boxes),
    ]
    joined = keras.ops.mean(keras.layers.Concatenate()(pooled), (2, 3))
    scores = keras.layers.Dense(1, dtype="float32")(joined)[..., 0]
    kept = layers.NMS(4, iou_threshold=0.2)(boxes, boxes[..., 0]).indices
    outputs = {
        **rotated_layers(images, boxes),
        "scores": scores,
        "giou": layers.BoxIoU(mode="giou", paired=True)(moved, boxes),
        "matches": layers.MatchBoxes(keep_best=True)(boxes, boxes[:, :2]).indices,
        "kept": kept,
        "taken": layers.Take(fill=-1)(boxes, kept),
    }
    for module in modules_named("model"):
        outputs |= module.outputs(images, boxes)
    return keras.Model({"images": images, "boxes": boxes}, outputs)


def sample_inputs(images=4, height=9, width=11, boxes=5):
    rng = np.random.default_rng(0)
    return {
        "images": rng.standard_normal((images, height, width, 3)).astype(np.float32),
        "boxes": random_boxes(rng, (images, boxes), (width, height)),
    }


def training_loss(outputs):
    sampled = sum(tf.reduce_sum(outputs[name] ** 2) for name in ("warped", "attended"))
    return tf.reduce_sum((outputs["scores"] - 1) ** 2 + (1 - outputs["giou"])) + sampled
