"""What users saved with any release must open, and give the same numbers."""

import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from packaging.version import Version

from tests.support.through_raw_ops import OP_NAMES
from tf_roi_ops import layers
from tf_roi_ops._core import raw_ops

RELEASES = sorted(path.parent for path in Path(__file__).parents[1].glob("stored/*/arrays.npz"))
OLDEST_KERAS = Version(
    "3.12"
)  # It wrote the first files. Keras 3.10 cannot read its own ops in them.


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_stored_models_give_the_stored_results(folder):
    expected = dict(np.load(folder / "arrays.npz"))
    inputs = {name: expected.pop(name) for name in ("images", "boxes")}
    exported = tf.saved_model.load(str(folder / "saved_model"))
    models = [exported.serve]
    if Version(keras.__version__) >= OLDEST_KERAS:
        models.append(keras.saving.load_model(folder / "model.keras"))
    for model in models:
        actual = {**model(inputs), **exported.derivatives(inputs)}
        assert actual.keys() == expected.keys()
        for name in expected:
            np.testing.assert_allclose(actual[name], expected[name], atol=1e-4, err_msg=name)


def test_every_layer_is_in_the_newest_stored_model():
    config = zipfile.ZipFile(RELEASES[-1] / "model.keras").read("config.json").decode()
    assert [name for name in layers.__all__ if f'"tf_roi_ops>{name}"' not in config] == []


def test_every_op_is_in_a_stored_model():
    graphs = b"".join((folder / "saved_model/saved_model.pb").read_bytes() for folder in RELEASES)
    for name in OP_NAMES:
        op = (raw_ops.PREFIX + name).encode()
        assert bytes([len(op)]) + op in graphs, name  # A stored string follows its length.


def test_options_that_are_now_refused_give_the_results_of_0_2_0(tmp_path):
    boxes, labels = keras.Input((2, 4)), keras.Input((2,), dtype="uint8")
    take, iou = layers.Take(), layers.BoxIoU(box_format="rel_xywh")
    outputs = [take(labels, keras.ops.cast(labels, "int32") - 1), iou(boxes, boxes)]
    take.fill, iou.offset = -1, 1
    keras.Model([boxes, labels], outputs).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    taken, overlaps = model([np.float32([[[0, 0, 1, 1], [0, 0, 0.5, 1]]]), np.uint8([[0, 2]])])
    np.testing.assert_array_equal(taken, [[255, 2]])
    np.testing.assert_allclose(overlaps, [[[1, 0.75], [0.75, 1]]], rtol=1e-6)

    with pytest.raises(ValueError, match="fill must fit"):
        layers.Take(fill=-1)(labels, labels)
    with pytest.raises(ValueError, match="offset must be 0"):
        layers.BoxIoU(offset=1, box_format="rel_xywh")


def test_a_take_from_a_python_list_opens(tmp_path):
    indices = keras.Input((2,), dtype="int32")
    taken = layers.Take(batch_dims=0)(values=[5.0, 7.0], indices=indices)
    keras.Model(indices, taken).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(model(np.int32([[1, -1]])), [[7, 0]])
