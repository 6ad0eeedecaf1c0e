"""The example finds the same objects in each runtime."""

import keras
import numpy as np
import pytest

from examples.faster_rcnn import data, training
from examples.mask_rcnn.model import MaskRCNN
from examples.runtimes import FILES

SIZE = (64, 96)


@pytest.mark.parametrize("format", ["onnx", "litert"])
def test_same_detections_and_masks(format, tmp_path):
    keras.utils.set_random_seed(0)
    images = np.stack([scene.image for scene in data.generate(2, SIZE, 3)]).astype(np.float32)
    model, rng = MaskRCNN(["disc", "square"]), np.random.default_rng(0)
    model(images)
    for head in (model.proposer, model.head):  # They start at zero, where all scores tie.
        kernel = head.layers[-1].kernel
        kernel.assign(rng.normal(0, 3, kernel.shape))
    expected = model(images)
    found = training.exported(model, SIZE, tmp_path / FILES[format], format)(images)
    np.testing.assert_array_equal(found["labels"], expected["labels"])
    for name in ("boxes", "scores"):
        np.testing.assert_allclose(found[name], expected[name], atol=1e-3)
    true_pixels = np.count_nonzero(expected["masks"])
    assert np.count_nonzero(found["masks"] != expected["masks"]) < true_pixels / 2000
