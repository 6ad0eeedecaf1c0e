"""Trains a model on padded boxes, on whichever back end Keras has, and stores what it gives."""

import sys

import keras
import numpy as np

from tests.support.models import sample_inputs
from tf_roi_ops import layers, losses


def padded_model():
    images, boxes = keras.Input((9, 11, 3), name="images"), keras.Input((5, 4), name="boxes")
    features = layers.DeformConv2D(4, 3, padding="same")(images)
    masked = keras.layers.Masking(-1.0, dtype="float32")(boxes)
    pooled = layers.RoIAlign(1)(features, masked)
    kept = layers.NMS(4)(masked, boxes[..., 0]).indices
    matches = layers.MatchBoxes()(boxes, masked).indices
    taken = layers.Take()(masked, kept)
    outputs = {
        "shift": keras.layers.Dense(4, dtype="float32")(pooled),
        "iou": layers.BoxIoU()(masked, masked),
        "moved": keras.layers.Dense(4, dtype="float32")(taken),
        "matched": layers.Take()(masked, matches),
    }
    model, rng = keras.Model({"images": images, "boxes": boxes}, outputs), np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.2, x.shape) for x in model.weights])
    return model


def train(policy):
    keras.config.set_dtype_policy(policy)
    try:
        model, inputs = padded_model(), sample_inputs(4)
    finally:
        keras.config.set_dtype_policy("float32")
    inputs["boxes"][np.arange(5) >= [[2], [5], [0], [3]]] = -1
    # Every row has a target, so padding would count if its mask were lost.
    targets = {name: np.ones((4, *x.shape[1:]), "f") for name, x in model.output.items()}
    targets["moved"] *= np.float32([0, 0, 3, 3])
    loss = dict.fromkeys(targets, "mse") | {"moved": losses.IoULoss()}
    model.compile(keras.optimizers.SGD(0.02), loss)
    return model.fit(inputs, targets, batch_size=2, epochs=4, shuffle=False, verbose=0).history


if __name__ == "__main__":
    for policy in sys.argv[1:]:
        np.savez(policy, **train(policy))
