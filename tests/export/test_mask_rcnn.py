"""The example finds the same objects in each runtime."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops
from examples.detection import data
from examples.mask_rcnn.model import MaskRCNN
from examples.runtimes import FILES, load

SIZE = (64, 96)


@pytest.mark.release
@pytest.mark.parametrize(
    ("format", "ops"),
    [("litert", None), ("onnx", "exact"), ("onnx", "standard"), ("onnx", "native")],
)
def test_same_detections_and_masks(format, ops, tmp_path):
    keras.utils.set_random_seed(0)
    images = np.stack([scene.image for scene in data.generate(2, SIZE, 3)]).astype(np.float32)
    model, rng = MaskRCNN(["disc", "square"]), np.random.default_rng(0)
    model(images)
    for head in (model.proposer, model.head):  # They start at zero, where all scores tie.
        kernel = head.layers[-1].kernel
        kernel.assign(rng.normal(0, 3, kernel.shape))
    expected = model(images)
    path, signature = tmp_path / FILES[format], [tf.TensorSpec([None, *SIZE, 3], name="images")]
    tf_roi_ops.export(model, path, ops=ops, input_signature=signature)
    library = tf_roi_ops.onnxruntime_library() if ops == "native" else None
    for runtime in ("onnx", "openvino") if ops in ("exact", "standard") else [format]:
        found = load(path, runtime, library=library)({"images": images})
        np.testing.assert_array_equal(found["labels"], expected["labels"], runtime)
        for name in ("boxes", "scores"):
            np.testing.assert_allclose(found[name], expected[name], atol=1e-3, err_msg=runtime)
        true_pixels = np.count_nonzero(expected["masks"])
        assert np.count_nonzero(found["masks"] != expected["masks"]) < true_pixels / 2000, runtime
