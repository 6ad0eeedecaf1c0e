"""What is particular to calls on JAX arrays: arguments, traces and the kernels' library."""

import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests.contexts.calls import OF_BOXES, OF_IMAGES
from tf_roi_ops._jax import programs
from tf_roi_ops._runtime import build

FEATURES, BOXES = OF_IMAGES["features"], OF_BOXES["boxes"]


def test_one_jax_array_is_enough_and_options_may_be_arrays():
    expected = ops.roi_align(FEATURES, BOXES, (2, 3), spatial_scale=0.5)
    assert isinstance(expected, tf.Tensor)
    for boxes in (BOXES, BOXES.tolist(), tf.constant(BOXES), keras.Variable(BOXES)):
        found = ops.roi_align(
            jnp.array(FEATURES), boxes, np.array([2, 3]), spatial_scale=jnp.array(0.5)
        )
        assert isinstance(found, jax.Array)
        assert_array_equal(found, expected)


def test_seeds():
    indices = jnp.zeros((2, 50), int)
    by_key = ops.sample_matches(indices, 8, seed=jax.random.key(5))
    assert_array_equal(by_key, ops.sample_matches(np.asarray(indices), 8, seed=[0, 5]))
    generator = keras.random.SeedGenerator(0)
    assert not np.array_equal(*(ops.sample_matches(indices, 8, seed=generator) for _ in range(2)))


def test_what_jax_lacks_is_refused_in_plain_words():
    features = jnp.array(FEATURES)
    with pytest.raises(TypeError, match="boxes must be padded under JAX"):
        ops.roi_align(features, tf.RaggedTensor.from_tensor(BOXES), 2)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(lambda x: ops.roi_align(x, BOXES, 2), [features], [features])
    with pytest.raises(TypeError, match="a size must be known"):
        jax.jit(ops.paste_masks)(OF_BOXES["masks"], BOXES, np.array([5, 5]))


def test_a_second_derivative():
    def penalty(x):
        return (jax.grad(lambda x: (ops.roi_align(x, BOXES, 2) ** 2).sum())(x) ** 2).sum()

    x = tf.constant(FEATURES)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            loss = tf.reduce_sum(ops.roi_align(x, BOXES, 2) ** 2)
        total = tf.reduce_sum(inner.gradient(loss, x) ** 2)
    assert_allclose(jax.grad(penalty)(jnp.array(FEATURES)), outer.gradient(total, x), 1e-4, 1e-4)


def test_equal_calls_and_equal_layers_are_traced_once(monkeypatch):
    traced, trace = [], programs.Program.__call__
    monkeypatch.setattr(programs.Program, "__call__", lambda *x: traced.append(1) or trace(*x))

    def train(count):
        pools = [ops.layers.RoIAlign(3, spatial_scale=0.77) for _ in range(count)]
        loss = jax.grad(lambda x: sum(pool(x, BOXES + k).sum() for k, pool in enumerate(pools)))
        return jax.jit(loss)(FEATURES), loss(jnp.array(FEATURES))

    train(1)
    first = len(traced)
    train(12)
    assert 0 < first == len(traced)


def test_a_change_to_a_layer_reaches_it_alone():
    first, second = (ops.layers.RoIAlign(5, spatial_scale=0.3) for _ in range(2))
    first(FEATURES, BOXES)
    first.output_size = 4
    assert [x(FEATURES[:1], BOXES[:1]).shape[2] for x in (first, second)] == [4, 5]


def test_portable_gives_portable_ops_and_the_same_values():
    def call(boxes):
        return ops.box_iou(boxes, BOXES)

    compiled = jax.jit(lambda x: call(x)).lower(BOXES)
    with ops.portable():
        portable = jax.jit(lambda x: call(x)).lower(BOXES)
    assert ["custom_call @tf_roi_ops" in x.as_text() for x in (compiled, portable)] == [True, False]
    assert_allclose(portable.compile()(BOXES), compiled.compile()(BOXES), 1e-6)


def test_it_lowers_for_cuda():
    traced = jax.jit(lambda x: ops.roi_align(x, BOXES, 2)).trace(FEATURES)
    assert "custom_call @tf_roi_ops" in traced.lower(lowering_platforms=("cuda",)).as_text()


def test_subnormal_numbers_are_flushed_as_in_tensorflow():
    tiny = np.full((1, 2, 2, 1), 1e-40, "f")
    found = ops.roi_align(jnp.array(tiny), [[0, 0, 2, 2]], 1)
    assert np.asarray(found).tobytes() == ops.roi_align(tiny, [[0, 0, 2, 2]], 1).numpy().tobytes()


def test_a_library_that_jaxlib_refuses_gets_a_message_and_jax_works_on(run_python, tmp_path):
    """The shipped library claims a version that no jaxlib has."""
    root = Path(ops.__file__).parents[1]
    newer = tmp_path / "include"
    subprocess.run(["cp", "-r", jax.ffi.include_dir(), newer], check=True)
    header = newer / "xla/ffi/api/c_api.h"
    header.write_text(
        header.read_text().replace("XLA_FFI_API_MINOR ", "XLA_FFI_API_MINOR 90 + ", 1)
    )
    built = build.build_jax_handlers(str(newer), root, "build/release/refused")
    built.rename(tmp_path / "roi_ops-ffi0.0.so")
    script = f"""if True:
        import pathlib, sys
        sys.path[:0] = {sys.path}
        import jax.numpy as jnp, tf_roi_ops
        assert "tf_roi_ops._jax" not in sys.modules
        from tf_roi_ops._jax import devices
        devices.SHIPPED = "{tmp_path}/" + devices.SHIPPED
        try:
            print(tf_roi_ops.box_iou(jnp.array([[0., 0, 2, 2]]), [[0, 0, 2, 1]]))
        except ImportError as error:
            print(error)
        print(jnp.arange(4).sum())
    """
    settings = {"KERAS_BACKEND": "tensorflow"}
    result = run_python("-c", script, CXX="false", TF_ROI_OPS_CACHE=str(tmp_path), **settings)
    assert "nothing that fits jaxlib" in result.stdout and result.stdout.endswith("\n6\n")
    assert run_python("-c", script, **settings).stdout == "[[0.5]]\n6\n"
