"""A model with every layer in it."""

import keras
import numpy as np
import tensorflow as tf

from tests.cases.inputs import random_boxes
from tf_roi_ops import layers


def point_layers(images, boxes):
    features = layers.DeformConv2D(4, 2, padding="same")(images)
    grid = keras.layers.Dense(2, dtype="float32")(boxes / 9)
    points = keras.layers.Dense(8, "sigmoid", dtype="float32")(boxes / 9)
    points = keras.layers.Reshape((-1, 2, 2, 1, 2), dtype="float32")(points)
    maps = [features, features[:, ::2, ::2]]
    results = {
        "warped": layers.GridSample()(features, grid),
        "attended": layers.DeformableAttention()(maps, points, points[..., 0]),
    }
    return {name: keras.ops.cast(x, "float32") for name, x in results.items()}


def rotated_layers(images, boxes):
    turned = {"box_format": "rotated_degrees_ccw"}
    boxes = keras.layers.Concatenate(dtype="float32")([boxes, boxes[..., :1] * 20])
    pooled = layers.RoIAlign(2, **turned)(images, boxes)
    return {
        "turned": keras.ops.cast(pooled, "float32"),
        "turned_kept": layers.NMS(4, iou_threshold=0.2, **turned)(boxes, boxes[..., 1]).indices,
    }


def later_layers(images, boxes):
    """Those of boxes and masks that are not in the model of release 0.1.0, except `Take`."""
    found = layers.MultiClassNMS(5, method="gaussian", max_per_class=3)(boxes, boxes)
    planes = keras.ops.transpose(images, [0, 3, 1, 2]) > 0
    crops = layers.CropMasks((3, 4))(planes, found.boxes, keras.ops.minimum(found.classes, 2))
    return {
        "final_scores": found.scores,
        "crops": crops,
        "pasted": layers.PasteMasks(threshold=0.45)(crops, found.boxes, like=images),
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
        **later_layers(images, boxes),
        **point_layers(images, boxes),
        **rotated_layers(images, boxes),
        "scores": scores,
        "giou": layers.BoxIoU(mode="giou", paired=True)(moved, boxes),
        "matches": layers.MatchBoxes(keep_best=True)(boxes, boxes[:, :2]).indices,
        "kept": kept,
        "taken": layers.Take(fill=-1)(boxes, kept),
    }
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
