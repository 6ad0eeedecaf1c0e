"""What all layers have in common: configs, shapes, mixed precision, `fit` and reloading."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests.fuzz.layers import LONG_SUMS, check_long_sum
from tests.ops import FAMILIES
from tests.support.models import every_layer, sample_inputs
from tf_roi_ops import layers

N = None
LAYERS = {name: call for family in FAMILIES for name, call in family.layers.items()}


@pytest.fixture(params=["float32", "mixed_float16", "mixed_bfloat16"])
def policy(request):
    keras.config.set_dtype_policy(request.param)
    yield keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")


def test_the_table_has_every_layer():
    assert sorted(LAYERS) == sorted(layers.__all__)
    assert set(LAYERS) <= {type(layer).__name__ for layer in every_layer().layers}


@pytest.mark.parametrize("name", LAYERS)
def test_config_and_output_shape(name):
    kind, (options, inputs, outputs) = getattr(layers, name), LAYERS[name]
    stored = json.dumps(keras.saving.serialize_keras_object(kind(**options)))
    layer = keras.saving.deserialize_keras_object(json.loads(stored))
    assert type(layer) is kind
    assert options.items() <= layer.get_config().items()
    assert layer.compute_output_shape(*inputs) == outputs
    assert layer.supports_jit


def test_bad_option_fails_in_the_constructor():
    with pytest.raises(ValueError, match="roi_align: mode must be one of"):
        layers.RoIAlign(7, mode="mean")
    with pytest.raises(ValueError, match="strides must rise"):
        layers.MultiLevelRoIAlign(7, strides=[8, 4])


def test_default_data_format_is_the_configured_one():
    keras.config.set_image_data_format("channels_first")
    try:
        pool, unpool = layers.MaxPoolWithMask(2), layers.MaxUnpool()
    finally:
        keras.config.set_image_data_format("channels_last")
    before = tf.ones([1, 3, 5, 7])
    assert unpool(*pool(before), like=before).shape == before.shape


@pytest.mark.filterwarnings("error::UserWarning")
def test_summary_and_unknown_sizes():
    model, lines = every_layer(), []
    shapes = model.compute_output_shape({"images": (2, 6, 7, 3), "boxes": (2, 5, 4)})
    assert shapes["scores"] == (2, 5)
    model.summary(print_fn=lambda line, **_: lines.append(line), line_length=160)
    assert "(None, None, 2, 2, 8)" in "".join(lines)
    for sizes in [(1, 6, 7, 2), (3, 11, 5, 4)]:
        assert model.predict(sample_inputs(*sizes), verbose=0)["scores"].shape == sizes[::3]


def test_sequential():
    class Unpack(keras.layers.Layer):
        def call(self, pair):
            return pair[0]

    x = tf.reshape(tf.range(16.0), [1, 4, 4, 1])
    stack = keras.Sequential([keras.Input((4, 4, 1)), layers.MaxPoolWithMask(2), Unpack()])
    assert_array_equal(stack(x), ops.max_pool_with_mask(x, 2).values)
    restored = keras.Sequential([layers.MaxPoolWithMask(2), layers.MaxUnpool(4)])
    assert_array_equal(restored(x), ops.max_unpool(*ops.max_pool_with_mask(x, 2), 4))


def test_batch_indices_and_ragged_boxes_in_a_functional_model():
    features, flat = keras.Input((N, N, 3)), keras.Input((4,))
    indices, ragged = keras.Input((), dtype="int32"), keras.Input((N, 4), ragged=True)
    pool = layers.RoIAlign(2)
    model = keras.Model(
        [features, flat, indices, ragged],
        [pool(features, flat, batch_indices=indices), pool(features, ragged)],
    )
    images, boxes = map(tf.constant, sample_inputs(2).values())
    boxes = tf.RaggedTensor.from_tensor(boxes, lengths=[1, 3])
    by_index, by_row = model([images, boxes.values, tf.constant([0, 1, 1, 1]), boxes])
    assert_array_equal(by_index, by_row.values)


def test_boxes_are_never_rounded_to_half_precision(policy):
    features = np.random.default_rng(0).standard_normal((1, 90, 140, 2)).astype(np.float32)
    boxes = np.float32([[[1000.3, 600.2, 1100.7, 700.9]]])
    expected = ops.roi_align(tf.cast(features, policy.compute_dtype), boxes, 7, spatial_scale=1 / 8)
    layer = layers.RoIAlign(7, spatial_scale=1 / 8)
    symbols = [keras.Input(x.shape[1:]) for x in (features, boxes)]
    for pooled in (
        layer(features, boxes),
        keras.Model(symbols, layer(*symbols))([features, boxes]),
    ):
        assert pooled.dtype == policy.compute_dtype
        assert pooled.numpy().tobytes() == expected.numpy().tobytes()
    assert layers.BoxIoU()(boxes, boxes).dtype == tf.float32
    assert layers.MaxPoolWithMask(2)(symbols[0]).mask.dtype == "int32"


def test_subclassed_model_is_told_when_keras_has_rounded_its_boxes():
    class Head(keras.Model):
        def __init__(self, **kwargs):
            super().__init__(dtype="mixed_float16", **kwargs)
            self.pool = layers.RoIAlign(2)

        def call(self, inputs):
            return self.pool(inputs["images"], inputs["boxes"])

    inputs = sample_inputs()
    with pytest.warns(UserWarning, match="rounded to half precision.*autocast=False"):
        Head()(inputs)
    assert_array_equal(Head(autocast=False)(inputs), ops.roi_align(*inputs.values(), 2))


@pytest.mark.slow
def test_fit_under_xla_then_reload_in_a_new_process(policy, tmp_path, run_python):
    keras.utils.set_random_seed(0)
    model, inputs = every_layer(), sample_inputs(8)
    sampled = keras.ops.mean(model.output["warped"] + model.output["attended"], -1)
    trainer = keras.Model(model.input, model.output["scores"] + model.output["giou"] + sampled)
    trainer.compile(keras.optimizers.Adam(0.01), "mse", jit_compile=True)
    losses = trainer.fit(inputs, np.full((8, 5), 3.0), batch_size=4, epochs=15, verbose=0).history[
        "loss"
    ]
    assert trainer.jit_compile
    assert losses[-1] < losses[0] / 2
    [deformable] = [layer for layer in model.layers if isinstance(layer, layers.DeformConv2D)]
    assert np.any(deformable.predictor.kernel)

    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "exported", verbose=False)
    np.savez(tmp_path / "inputs.npz", **inputs)
    run_python(
        "-c",
        """if True:
        import keras, numpy as np, tensorflow as tf
        import tf_roi_ops
        inputs = dict(np.load("inputs.npz"))
        np.savez("keras.npz", **keras.saving.load_model("model.keras").predict(inputs))
        exported = tf.saved_model.load("exported")
        np.savez("exported.npz", **exported.serve(inputs))
    """,
    )
    for name, expected in model.predict(inputs, verbose=0).items():
        for file in ("keras.npz", "exported.npz"):
            assert_allclose(
                np.load(tmp_path / file)[name], expected, atol=1e-6, err_msg=f"{file} {name}"
            )


@pytest.mark.parametrize("name", LONG_SUMS)
@pytest.mark.parametrize(
    ("half", "mode", "on_portable_ops"),
    [("float16", "eager", False), ("bfloat16", "xla", False), ("bfloat16", "eager", True)],
)
def test_no_sum_runs_in_half_precision(name, half, mode, on_portable_ops):
    check_long_sum(name, half, 20_000, mode, on_portable_ops)


def test_a_dict_of_maps_is_read_finest_first(tmp_path):
    rng = np.random.default_rng(0)
    sides = {"P10": 4, "P8": 16, "P9": 8}
    maps = {name: np.float32(rng.random((1, side, side, 2))) for name, side in sides.items()}
    listed = [maps[name] for name in ("P8", "P9", "P10")]
    boxes = np.float32([[[0, 0, 3, 3], [1, 1, 7, 7], [0, 0, 15, 15]]])
    options = {"output_size": 2, "strides": [1, 2, 4], "canonical_size": 5, "canonical_stride": 2}
    expected = ops.multilevel_roi_align(listed, boxes, **options)
    assert_array_equal(ops.multilevel_roi_align(maps, boxes, **options), expected)

    pool = layers.MultiLevelRoIAlign(**options)
    inputs = [{k: keras.Input(x.shape[1:], name=k) for k, x in maps.items()}, keras.Input((3, 4))]
    keras.Model(inputs, pool(inputs)).save(tmp_path / "model.keras")
    assert_array_equal(keras.saving.load_model(tmp_path / "model.keras")([maps, boxes]), expected)
    shapes = {name: x.shape for name, x in maps.items()}
    assert pool.compute_output_shape(shapes, boxes.shape) == expected.shape

    points = np.float32(rng.random((1, 5, 1, 3, 2, 2)))
    attended = ops.deformable_attention(listed, points, points[..., 0])
    assert_array_equal(layers.DeformableAttention()(maps, points, points[..., 0]), attended)
