"""`DeformConv2D` in the place of a `Conv2D`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_roi_ops as ops
from tests.ops.sampling import cases
from tf_roi_ops.layers import DeformConv2D

IMAGES = np.random.default_rng(0).standard_normal((2, 7, 8, 4)).astype(np.float32)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 3, "padding": "same", "activation": "relu"},
        {"kernel_size": (2, 3), "strides": 2, "padding": "same", "groups": 2, "use_bias": False},
        {"kernel_size": 2, "dilation_rate": (2, 3), "data_format": "channels_first"},
    ],
)
def test_the_layer_takes_the_place_of_a_convolution(options):
    images = keras.Input(IMAGES.shape[1:])
    model = keras.Model(images, keras.layers.Conv2D(6, bias_initializer="ones", **options)(images))
    deformable = keras.models.clone_model(model, clone_function=DeformConv2D.from_conv)
    assert type(deformable.layers[1]) is DeformConv2D
    assert deformable.output_shape == model.output_shape
    # Without XLA, Keras 3.10 has no channels_first convolution on a CPU.
    expected = tf.function(model, jit_compile=True)(IMAGES)
    assert_allclose(deformable(IMAGES), expected, atol=1e-5)

    layer = DeformConv2D(6, **options, modulated=False)
    layer.build(IMAGES.shape)
    layer.set_weights(model.get_weights())
    assert_allclose(layer(IMAGES), expected, atol=1e-5)


def test_a_stride_of_two_with_padding_on_both_sides():
    """The manual's recipe for weights from PyTorch."""
    images, layer = IMAGES[:, :6], DeformConv2D(2, 3, 2, use_bias=False)
    found = layer(keras.layers.ZeroPadding2D(1)(images))
    expected = tf.nn.conv2d(images, layer.kernel, 2, [[0, 0], [1, 1], [1, 1], [0, 0]])
    assert_allclose(found, expected, atol=1e-5)
    offsets = tf.zeros([2, 3, 4, 18])
    assert_allclose(
        ops.deform_conv2d(images, offsets, layer.kernel, strides=2, padding=1), expected, atol=1e-5
    )


def test_the_layer_with_given_offsets(tmp_path):
    case = cases.convolution("", "float32", IMAGES.shape, (3, 3, 4, 5), (5, 6), 2)
    inputs = {name: case.inputs[name] for name in ("features", "offsets", "mask")}
    symbols = {name: keras.Input(x.shape[1:], name=name) for name, x in inputs.items()}
    layer = DeformConv2D(5, 3, use_bias=False, dtype="mixed_float16")
    keras.Model(symbols, layer(**symbols)).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    model.set_weights([case.inputs["kernel"]])
    half = tf.cast(inputs["features"], tf.float16)
    assert_allclose(model(inputs), ops.deform_conv2d(**case.inputs | {"features": half}))
    with pytest.raises(ValueError, match="built for given offsets"):
        layer(IMAGES)
    with pytest.raises(ValueError, match="offset_groups must divide the 4 channels, got 3"):
        DeformConv2D(5, 3, offset_groups=3)(IMAGES)


def test_a_subclass_that_computes_otherwise_is_not_copied():
    class Named(keras.layers.Conv2D):
        pass

    class Doubled(keras.layers.Conv2D):
        def convolution_op(self, inputs, kernel):
            return super().convolution_op(inputs, 2 * kernel)

    assert DeformConv2D.from_conv(Named(4, 3)).filters == 4
    for layer, words in [
        (Doubled, "its own convolution_op"),
        (keras.layers.Conv2DTranspose, "be a"),
    ]:
        with pytest.raises(TypeError, match=f"from_conv: conv must.*{words}"):
            DeformConv2D.from_conv(layer(4, 3))


def test_the_weights_file_of_a_convolution(tmp_path):
    class Holder(keras.Model):
        def __init__(self, kind):
            super().__init__()
            self.conv = kind(4, 3)

        def call(self, x):
            return self.conv(x)

    x, path = tf.random.normal([1, 5, 5, 2]), tmp_path / "conv.weights.h5"
    plain, twin = Holder(keras.layers.Conv2D), Holder(DeformConv2D)
    expected, _ = plain(x), twin(x)
    plain.save_weights(path)
    twin.load_weights(path)
    assert_allclose(twin(x), expected, atol=1e-5)

    kinds = keras.layers.Conv2D, DeformConv2D
    plain, twin = (keras.Sequential([keras.Input((5, 5, 2)), kind(4, 3)]) for kind in kinds)
    plain.save_weights(path)
    with pytest.raises(ValueError, match="from_conv"):
        twin.load_weights(path)


def test_learnt_offsets_recover_a_known_shift():
    rng = np.random.default_rng(0)
    frequencies, phases = rng.uniform(-0.5, 0.5, (2, 8, 1, 1, 4)), rng.uniform(0, 7, (8, 1, 1, 4))
    y, x = np.mgrid[:16, :16][..., None]

    def waves(down, across):
        return np.sin(frequencies[0] * (y + down) + frequencies[1] * (x + across) + phases)

    layer = DeformConv2D(4, 1, use_bias=False, modulated=False)
    model = keras.Sequential([keras.Input((16, 16, 4)), layer, keras.layers.Cropping2D(3)])
    layer.set_weights([np.eye(4)[None, None]])
    layer.kernel.trainable = False
    model.compile(keras.optimizers.Adam(0.05), "mse", steps_per_execution=50)
    batches = tf.data.Dataset.from_tensors((waves(0, 0), waves(1.4, -0.7)[:, 3:-3, 3:-3]))
    model.fit(batches.repeat(150), shuffle=False, verbose=0)
    offsets = layer.predictor(waves(0, 0))[:, 3:-3, 3:-3]
    assert_allclose(offsets, np.broadcast_to([1.4, -0.7], offsets.shape), atol=0.05)


@pytest.mark.parametrize("captured", ["features", "offsets", "kernel"])
def test_the_gradient_in_a_loop_that_captures_an_argument(captured):
    rng = np.random.default_rng(0)
    shapes = {"features": (1, 4, 5, 2), "offsets": (1, 3, 4, 8), "kernel": (2, 2, 2, 3)}
    inputs = {name: tf.constant(rng.normal(size=x), tf.float32) for name, x in shapes.items()}

    def gradients():
        def step(scale):
            scaled = {name: x if name == captured else x * scale for name, x in inputs.items()}
            return ops.deform_conv2d(**scaled, padding="valid")

        with tf.GradientTape() as tape:
            tape.watch(inputs)
            results = tf.map_fn(step, tf.constant([1.0, 0.5]))
        return tape.gradient(results, inputs)

    expected, found = gradients(), tf.function(gradients)()
    for name in inputs:
        assert_allclose(found[name], expected[name], atol=1e-4)
