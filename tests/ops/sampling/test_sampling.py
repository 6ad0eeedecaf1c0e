"""What the table of cases does not show of the functions that sample at points."""

import contextlib
from functools import partial
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_roi_ops as ops
from tests.ops.sampling import cases
from tests.support.gradients import (
    GradientTestCase,
    gradient_of_a_tenth,
    gradient_of_squares,
    tangent_of,
)
from tests.support.through_tensorflow import outputs_of, run_case, tensors_of
from tf_roi_ops._ops.sampling import native, native_conv

IMAGES = np.random.default_rng(0).standard_normal((2, 7, 8, 4)).astype(np.float32)
SMALL = [
    cases.warp("zeros", "float64", (2, 3, 4, 2), (3,)),
    cases.warp("border", "float64", (1, 3, 4, 2), (2, 3), padding="border", align_corners=True),
    cases.attention("even", "float64", [(3, 3), (1, 2)], 2, (1, 2, 2, 2, 3)),
    cases.attention(
        "uneven", "float64", [(3, 3), (1, 2)], 1, (1, 2, 2, 3), points_per_level=[1, 2]
    ),
    cases.convolution("v1", "float64", (1, 3, 3, 2), (2, 2, 2, 2), (2, 2), masked=False),
    cases.convolution(
        "v2", "float64", (1, 3, 2, 4), (2, 1, 2, 2), (2, 1), 2, strides=2, padding="same"
    ),
    cases.warp("bicubic", "float64", (1, 3, 4, 2), (5,), mode="bicubic", padding="reflection"),
]


def of_flat_inputs(case):
    inputs = tensors_of(case)
    return (
        lambda *flat: outputs_of(case, tf.nest.pack_sequence_as(inputs, flat))[0],
        tf.nest.flatten(inputs),
    )


class GradientTest(GradientTestCase):
    def test_every_input(self):
        for case in SMALL:
            with self.subTest(str(case)):
                function, inputs = of_flat_inputs(case)
                self.check(function, *inputs)

    def test_second_derivatives(self):
        function, inputs = of_flat_inputs(SMALL[0])
        self.check(partial(gradient_of_squares, function), *inputs)
        self.check(lambda x, grid: gradient_of_squares(lambda p: function(x, p), grid), *inputs)

    def test_second_derivatives_of_a_convolution(self):
        function, inputs = of_flat_inputs(SMALL[4])
        self.check(partial(gradient_of_squares, function), *inputs)

    def test_forward_mode(self):
        plain = contextlib.nullcontext
        for case, mode in [(SMALL[2], plain), (SMALL[5], plain), (SMALL[5], ops.portable)]:
            function, inputs = of_flat_inputs(case)
            nudged = [function(*(x + step for x in inputs)) for step in (1e-6, -1e-6)]
            with mode():
                direction = list(map(tf.ones_like, inputs))
                tangent = tangent_of(lambda xs, f=function: f(*xs), inputs, direction)
            self.assertAllClose(tangent, (nudged[0] - nudged[1]) / 2e-6)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, ops.portable])
@pytest.mark.parametrize("case", SMALL[1:], ids=str)
def test_lengths_that_are_unknown_while_tracing(case, mode):
    function, inputs = of_flat_inputs(case)
    kernel = case.inputs.get("kernel", np.zeros(0)).shape
    specs = [
        tf.TensorSpec(kernel if x.shape == kernel else [None] * x.ndim, x.dtype) for x in inputs
    ]
    with mode():
        traced = tf.function(function, input_signature=specs).get_concrete_function()
    assert_allclose(traced(*inputs), case.expected.outputs[0], atol=1e-12)


@pytest.mark.parametrize("case", SMALL[1::2], ids=str)
def test_channels_first(case):
    def moved(x):
        return tf.nest.map_structure(lambda x: np.moveaxis(x, 3, 1), x)

    inputs = case.inputs | {
        name: moved(case.inputs[name])
        for name in case.inputs.keys() & {"features", "offsets", "mask"}
    }
    result = getattr(ops, case.function)(**inputs, **case.options, data_format="channels_first")
    [expected] = case.expected.outputs
    assert_allclose(result, moved(expected) if expected.ndim == 4 else expected, atol=1e-12)


def test_a_million_points_do_not_drift():
    shape = [1, 1, 1, 1, 10**6]
    points, weights = tf.fill([*shape, 2], 0.41), tf.fill(shape, 1e-6)
    assert_allclose(ops.deformable_attention([tf.ones([1, 3, 3, 1])], points, weights), 1, 1e-5)


def test_a_number_of_queries_that_xla_learns_as_it_runs():
    case = cases.attention("", "float32", [(3, 4)], 2, (1, 6, 2, 1, 2))

    def step(features, points, weights):
        chosen = (
            tf.boolean_mask(x, points[0, :, 0, 0, 0, 0] > 0.5, axis=1) for x in (points, weights)
        )
        return gradient_of_squares(ops.deformable_attention, features, *chosen)

    inputs = tensors_of(case)
    assert_allclose(tf.function(step, jit_compile=True)(**inputs), step(**inputs), atol=1e-6)


@pytest.mark.parametrize("channels", [1, 9])
def test_many_points_on_one_pixel(channels):
    grid = tf.fill([1, 2048 // channels, 2048, 2], 5.0)
    gradient = gradient_of_a_tenth(
        lambda x: ops.grid_sample(x, grid, padding="border"), tf.ones([1, 4, 4, channels])
    )
    np.testing.assert_allclose(gradient[0, 3, 3], 0.1 * grid.shape[1] * 2048, 1e-4)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "uint32", "int64", "uint64"])
def test_nearest_keeps_every_bit_of_a_label(dtype, backend):
    labels = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max - 1], dtype).reshape(1, 1, 2, 1)
    grid = [[[0.5, 0], [-0.5, 0], [np.nan, 0], [9, 0]]]
    expected = np.array([labels.max(), labels.min(), 0, 0], dtype)
    np.testing.assert_array_equal(
        np.ravel(ops.grid_sample(labels, grid, mode="nearest")), expected, strict=True
    )
    with pytest.raises(TypeError, match=f"or with mode 'nearest' any integers, got {dtype}"):
        ops.grid_sample(labels, grid)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_interpolating_bytes_gives_floats(mode):
    warp = partial(ops.grid_sample, grid=[[[0.1, 0.3]]], mode=mode)
    image = np.arange(12, dtype=np.uint8).reshape(1, 2, 2, 3)
    np.testing.assert_array_equal(warp(image), warp(image.astype(np.float32)), strict=True)


@pytest.mark.parametrize("mode", cases.MODES)
def test_a_large_map_of_few_channels(mode):
    """Here the CPU prefetches pixels, and uses each table of taps one step late."""
    case = cases.warp("large", "float32", (2, 450, 420, 3), (41,), mode=mode)
    case.cancels = True
    case.check(run_case(case))


def test_long_sums_on_a_large_map_of_few_channels():
    case = cases.attention("large", "float32", [(450, 420)], 3, (1, 11, 1, 1, 70))
    case.cancels = True
    case.check(run_case(case))


def test_a_nearest_result_that_is_written_past_the_cache():
    features, grid = cases.warp("large", "float32", (1, 9, 9, 64), (40_000,)).inputs.values()
    many, few = (ops.grid_sample(features, x, mode="nearest") for x in (grid, grid[:, ::99]))
    np.testing.assert_array_equal(many[:, ::99], few)


def convolution_gradients(case, function, inputs):
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        values = function(*inputs)
    return tape.gradient(values, inputs, tf.cast(case.upstream, values.dtype))


@pytest.mark.parametrize("masked", [False, True])
def test_the_gradient_of_a_large_convolution_goes_in_blocks_of_channels(masked):
    case = cases.convolution("blocks", "float64", (2, 3, 4, 256), (2, 2, 256, 3), (2, 3), 1, masked)
    function, inputs = of_flat_inputs(case)
    whole = convolution_gradients(case, function, inputs)
    spy = mock.patch.object(native.raw_ops, "call", wraps=native.raw_ops.call)
    with mock.patch.object(native_conv, "BLOCK_ELEMENTS", 1), spy as call:
        in_blocks = convolution_gradients(case, function, inputs)
    assert [c.args[0] for c in call.call_args_list].count("DeformColumnsGrad") == 4
    for actual, expected in zip(in_blocks, whole, strict=True):
        assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("traced", [False, True])
def test_a_large_convolution_goes_in_runs_of_images(masked, traced):
    case = cases.convolution("runs", "float64", (11, 3, 4, 2), (2, 2, 2, 3), (2, 3), 1, masked)
    function, inputs = of_flat_inputs(case)
    whole = function(*inputs)
    spy = mock.patch.object(native.raw_ops, "call", wraps=native.raw_ops.call)
    with mock.patch.object(native_conv, "BLOCK_ELEMENTS", 1), spy as call:
        in_runs = (tf.function(function) if traced else function)(*inputs)
    assert [c.args[0] for c in call.call_args_list].count("DeformColumns") == 8
    assert_allclose(in_runs, whole, atol=1e-12)


@pytest.mark.parametrize("longer", ["offsets", "mask"])
def test_a_large_convolution_refuses_batches_of_different_sizes(longer):
    case = cases.convolution("runs", "float64", (2, 3, 4, 2), (2, 2, 2, 3), (2, 3), 1, True)
    inputs = case.inputs | {longer: np.concatenate([case.inputs[longer]] * 2)}
    refusal = pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=longer)
    with mock.patch.object(native_conv, "BLOCK_ELEMENTS", 1), refusal:
        ops.deform_conv2d(**inputs, **case.options)


@pytest.mark.parametrize("case", SMALL[4:6], ids=str)
def test_a_loaded_convolution_has_its_gradients(case, tmp_path):
    function, inputs = of_flat_inputs(case)
    kernel = case.inputs["kernel"].shape
    specs = [tf.TensorSpec(kernel if x.shape == kernel else [None] * 4, x.dtype) for x in inputs]
    module = tf.Module()
    module.convolve = tf.function(function, input_signature=specs)
    tf.saved_model.save(module, str(tmp_path))
    loaded = convolution_gradients(case, tf.saved_model.load(str(tmp_path)).convolve, inputs)
    for actual, expected in zip(loaded, convolution_gradients(case, function, inputs), strict=True):
        assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("case", [SMALL[0], SMALL[2], SMALL[5]], ids=str)
def test_forward_mode_inside_and_around_a_graph(case):
    function, inputs = of_flat_inputs(case)
    direction = list(map(tf.ones_like, inputs))

    def tangent(function, inputs):
        return tangent_of(lambda xs: function(*xs), inputs, direction)

    expected = (function(*(x + 1e-6 for x in inputs)) - function(*inputs)) / 1e-6
    in_graph = partial(tf.function, autograph=False)
    assert_allclose(in_graph(partial(tangent, function))(inputs), expected, atol=1e-4)
    assert_allclose(tangent(in_graph(function), inputs), expected, atol=1e-4)
