"""What users saved with any release must open, and give the same numbers."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from packaging.version import Version

from tests.support.through_raw_ops import OP_NAMES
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


def test_every_op_is_in_a_stored_model():
    graphs = b"".join((folder / "saved_model/saved_model.pb").read_bytes() for folder in RELEASES)
    for name in OP_NAMES:
        op = (raw_ops.PREFIX + name).encode()
        assert bytes([len(op)]) + op in graphs, name  # A stored string follows its length.
