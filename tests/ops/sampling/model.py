"""The sampling layers, for the model of every layer."""

import keras

from tf_roi_ops import layers


def outputs(images, boxes):
    features = layers.DeformConv2D(4, 2, padding="same")(images)
    grid = keras.layers.Dense(2, dtype="float32")(boxes / 9)
    points = keras.layers.Dense(8, "sigmoid", dtype="float32")(boxes / 9)
    points = keras.layers.Reshape((-1, 2, 2, 1, 2), dtype="float32")(points)
    maps = [features, features[:, ::2, ::2]]
    results = {
        "warped": layers.GridSample()(features, grid),
        "bicubic": layers.GridSample(mode="bicubic", padding="reflection")(features, grid),
        "attended": layers.DeformableAttention()(maps, points, points[..., 0]),
    }
    return {name: keras.ops.cast(x, "float32") for name, x in results.items()}
