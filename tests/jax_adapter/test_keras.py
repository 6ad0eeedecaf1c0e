"""The layers, the loss and the callback on Keras's JAX back end."""

import jax
import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests.integration import test_docs
from tests.integration.test_stored_models import RELEASES
from tests.jax_adapter.padded_model import train
from tests.support.models import sample_inputs
from tf_roi_ops import layers
from tf_roi_ops._core.keras_internals import mask_of


def test_fit_gives_the_losses_of_tensorflows_back_end(run_python, tmp_path):
    assert keras.config.backend() == "jax"
    errors = {"float32": 1e-4, "mixed_bfloat16": 0.03}
    run_python("-m", "tests.jax_adapter.padded_model", *errors, KERAS_BACKEND="tensorflow")
    for policy, error in errors.items():
        expected, found = np.load(tmp_path / f"{policy}.npz"), train(policy)
        assert found.keys() == set(expected) and found["loss"][-1] < found["loss"][0]
        for name, values in found.items():
            assert_allclose(values, expected[name], error, 1e-6, err_msg=f"{policy} {name}")


def test_fit_on_two_devices():
    expected = train("float32")["loss"]
    with keras.distribution.DataParallel().scope():
        assert_allclose(train("float32")["loss"], expected, 1e-4)


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_stored_models_give_the_stored_results(folder):
    expected = np.load(folder / "arrays.npz")
    model = keras.saving.load_model(folder / "model.keras")
    found = model.predict_on_batch({name: expected[name] for name in ("images", "boxes")})
    assert len(found) >= 4
    for name, values in found.items():
        assert_allclose(values, expected[name], atol=1e-4, err_msg=name)


def test_masks_pass_in_eager_calls():
    images, boxes = sample_inputs(1, boxes=2).values()
    boxes[0, 1] = 3, 3, 3, 3
    pooled = layers.RoIAlign(1)(images, keras.layers.Masking(3.0)(boxes))
    assert isinstance(pooled, jax.Array)
    assert_array_equal(np.ravel(mask_of(pooled)), [True, False])


def test_a_subclass_and_a_layer_that_calls_a_function_in_a_functional_model():
    class Doubled(layers.RoIAlign):
        def call(self, features, boxes):
            return keras.ops.multiply(super().call(features, boxes), 2)

    class Own(keras.Layer):
        def call(self, features, boxes):
            return ops.roi_align(features, boxes, 2)

    inputs = [keras.Input((9, 11, 3)), keras.Input((None, 4))]
    model = keras.Model(inputs, [Doubled(2)(*inputs), Own()(*inputs)])
    assert model.output_shape == [(None, None, 2, 2, 3)] * 2
    doubled, own = model(list(sample_inputs().values()))
    assert_array_equal(doubled, 2 * own)


def test_deform_conv2d_with_channels_first():
    layer, x = layers.DeformConv2D(2, 3, data_format="channels_first"), sample_inputs()["images"]
    found, conv = layer(x), keras.layers.Conv2D(2, 3, data_format="channels_first")
    conv.build(x.shape)
    conv.set_weights(layer.get_weights()[:2])
    assert_allclose(found, conv(x), atol=1e-5)


def test_coco_evaluation_sees_the_weights_of_each_epoch():
    inputs = keras.Input((1, 4))
    boxes = keras.layers.Dense(4, use_bias=False, kernel_initializer="zeros")(inputs)
    found = layers.MultiClassNMS(1)(boxes, keras.ops.ones_like(boxes[..., :1]))
    model = keras.Model(inputs, {"boxes": boxes, "scores": found.scores, "labels": found.classes})
    x, wanted = np.float32([[[1, 0, 0, 0]]]), np.float32([[[1, 1, 9, 9]]])
    model.compile(keras.optimizers.SGD(1.0), {"boxes": "mse"})
    evaluation = ops.callbacks.COCOEvaluation([(x, {"boxes": wanted, "labels": [[0]]})])
    history = model.fit(x, {"boxes": wanted}, epochs=8, callbacks=[evaluation], verbose=0).history
    assert_allclose([history["val_AP"][0], history["val_AP"][-1]], [0, 1])


def test_export_says_what_to_do(tmp_path):
    with pytest.raises(RuntimeError, match="KERAS_BACKEND=tensorflow"):
        ops.export(keras.Sequential([layers.MaxPoolWithMask(2)]), tmp_path / "model.onnx")


def test_code_in_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test_docs.run_code_of(test_docs.ROOT / "docs/jax.md")
