"""The task-aligned layer, for the model of every layer."""

import keras

from tf_roi_ops import layers


def outputs(images, boxes):
    points = keras.ops.mean(boxes[..., :2] + 2, 0)
    scores, classes = keras.ops.sigmoid(boxes / 9), keras.ops.zeros_like(boxes[..., 0])
    found = layers.MatchTaskAligned(top_k=2)(boxes + 0.5, scores, points, boxes, classes)
    return {"aligned": found.indices, "alignment": found.weights}
