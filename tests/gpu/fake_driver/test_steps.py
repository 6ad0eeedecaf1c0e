"""Whole training steps."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops
from tests.gpu.fake_driver.probe import watching
from tests.support.models import every_layer, sample_inputs
from tests.support.through_tensorflow import in_mode

FEATURES = np.random.default_rng(0).standard_normal((2, 12, 16, 8)).astype(np.float32)


def pool_and_unpool(features, data_format="channels_last"):
    size = features.shape[1:3] if data_format == "channels_last" else features.shape[2:]
    values, mask = tf_roi_ops.max_pool_with_mask(features, 2, data_format=data_format)
    return tf_roi_ops.max_unpool(values, mask, size, data_format=data_format)


def with_gradient(forward):
    def step(features, *options):
        with tf.GradientTape() as tape:
            tape.watch(features)
            result = forward(features, *options)
        return result, tape.gradient(result, features, features)

    return step


def on_the_cpu(*options):
    with tf.device("/CPU:0"):
        return with_gradient(pool_and_unpool)(tf.constant(FEATURES), *options)


STEPS = {
    "eager": with_gradient(pool_and_unpool),
    "function": tf.function(with_gradient(pool_and_unpool)),
    "tape over function": with_gradient(tf.function(pool_and_unpool)),
    "xla": tf.function(with_gradient(pool_and_unpool), jit_compile=True),
}


@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
@pytest.mark.parametrize("mode", STEPS)
def test_pooling_and_unpooling_copy_nothing_to_the_host(mode, data_format):
    expected = on_the_cpu(data_format)
    with tf.device("/GPU:1"):
        features = tf.identity(FEATURES)
        with watching() as seen:
            results = STEPS[mode](features, data_format)
    assert seen.ops == {"MaxPoolWithMask", "MaxUnpool", "MaxUnpoolGrad", "MaxPoolWithMaskGrad"}
    assert seen.devices == {1}
    # The mask has to leave a function that a tape is around, and int32 leaves by way of the host.
    mask_bytes = FEATURES.nbytes // 4
    assert seen.bytes_to_host == (mask_bytes if mode == "tape over function" else 0)
    with watching() as reading:
        np.testing.assert_array_equal([x.numpy() for x in results], expected)
    assert reading.bytes_to_host == 2 * FEATURES.nbytes


@pytest.mark.parametrize("mode", ["eager", "function", "xla"])
@pytest.mark.parametrize("home", ["/CPU:0", "/GPU:0"])
def test_inputs_from_another_device_are_brought_over(home, mode):
    with tf.device("/CPU:0"):
        pooled = tf_roi_ops.max_pool_with_mask(FEATURES, 2)
    with tf.device(home):
        values, mask = map(tf.identity, pooled)
    with watching() as seen, tf.device("/GPU:1"):
        result = in_mode(tf_roi_ops.max_unpool, mode)(values, mask, (12, 16))
    assert seen.devices == {1}
    np.testing.assert_array_equal(result, on_the_cpu()[0])


@pytest.fixture
def mirrored():
    # The fake driver has no NCCL.
    return tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.ReductionToOneDevice())


@pytest.mark.parametrize("mode", ["function", "xla"])
def test_each_replica_works_on_its_own_gpu(mirrored, mode):
    with watching() as seen:
        results = tf.function(lambda x: mirrored.run(STEPS[mode], (x,)))(FEATURES)
    assert seen.devices == {0, 1}
    for result, expected in zip(results, on_the_cpu(), strict=True):
        np.testing.assert_array_equal(result.values, [expected] * 2)


def test_fit_under_mirrored_strategy(mirrored):
    with mirrored.scope():
        model = every_layer(stem=keras.layers.Dense(8))  # The fake driver has no convolutions.
        model = keras.Model(model.input, {k: model.output[k] for k in ("scores", "giou")})
        model.compile("sgd", dict.fromkeys(model.output, "mse"))
    batch = sample_inputs(), dict.fromkeys(model.output, np.ones((4, 5)))
    # Endless, as the fake driver skips the kernels that would say whether a batch is left.
    batches = tf.data.Dataset.from_tensors(batch).repeat()
    with watching() as seen:
        model.fit(batches, steps_per_epoch=1, shuffle=False, verbose=0)
    forward = {"RoiAlign", "MultilevelRoiAlign", "RoiPool", "PsRoiPool", "PsRoiAlign", "BoxIou"}
    forward |= {"MaxPoolWithMask", "MaxUnpool"}
    for device in (0, 1):
        ops = {run.op for run in seen.runs if run.current_device == device}
        assert ops >= forward | {f"{op}Grad" for op in forward} | {"RoiAlignBoxGrad"}
