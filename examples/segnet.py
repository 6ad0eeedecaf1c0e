"""A small SegNet: the decoder puts values back where the encoder's pooling found them.

It learns to find discs in noise, on images of odd sizes, and is then run on another size.
"""

import argparse

import keras
import numpy as np
from keras import layers

from tf_roi_ops.layers import MaxPoolWithMask, MaxUnpool


def segnet(widths: tuple[int, ...] = (8, 16, 32)) -> keras.Model:
    images = x = keras.Input((None, None, 1))
    stages = []
    for width in widths:
        before = layers.Conv2D(width, 3, padding="same", activation="relu")(x)
        x, mask = MaxPoolWithMask(2, padding="same")(before)
        stages.append((before, mask))
    for before, mask in reversed(stages):
        x = layers.Conv2D(before.shape[-1], 3, padding="same", activation="relu")(x)
        x = MaxUnpool()(x, mask, like=before)  # `like` restores an odd size exactly.
    return keras.Model(images, layers.Conv2D(1, 3, padding="same")(x))


def discs(count: int, height: int, width: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    cy, cx, radius = rng.uniform((0, 0, 6), (height, width, 14), (count, 3)).T[..., None, None]
    inside = (np.hypot(y - cy, x - cx) < radius)[..., None].astype(np.float32)
    return inside + rng.normal(0, 0.7, inside.shape).astype(np.float32), inside


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    epochs = parser.parse_args().epochs
    keras.utils.set_random_seed(0)
    model = segnet()
    model.compile(
        keras.optimizers.Adam(3e-3),
        keras.losses.BinaryCrossentropy(from_logits=True),
        metrics=[keras.metrics.BinaryIoU([1], threshold=0, name="iou")],
        jit_compile=True,
    )
    model.fit(*discs(512, 45, 61, seed=1), batch_size=16, epochs=epochs, verbose=2)
    scores = model.evaluate(*discs(64, 51, 39, seed=2), return_dict=True, verbose=0)
    print(f"IoU on new images of 51 x 39: {scores['iou']:.3f}")


if __name__ == "__main__":
    main()
