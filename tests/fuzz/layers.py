"""Rounds through the layers: under mixed precision, with enough terms to exhaust a half sum."""

import contextlib

import keras
import numpy as np
import tensorflow as tf

import tf_roi_ops
from tests.support.through_tensorflow import in_mode
from tf_roi_ops import layers


def _many(count, *row):
    return tf.tile(tf.constant([[row]], tf.float32), [1, count, 1])


def _convolution(**options):
    def make(dtype, count):
        layer = layers.DeformConv2D(2, 1, kernel_initializer="ones", dtype=dtype, **options)
        return layer, lambda x: layer(tf.ones([1, count // 50, 50, 2], x.dtype))

    return make


def _reading(kind, *options, read):
    def make(dtype, count):
        layer = kind(*options, dtype=dtype)
        return layer, lambda x: read(layer, x, count)

    return make


def _pooling(kind):
    return _reading(kind, 1, read=lambda layer, x, n: layer(x, _many(n, 0.2, 0.3, 1.9, 1.6)))


def _attend(layer, x, count):
    points = _many(count, 0.4, 0.7)[:, :, None, None, None]
    return layer([x], points, tf.ones(points.shape[:-1]))


# Each gives a layer, and a call of it in which `count` terms fall on the same weights or pixels.
LONG_SUMS = {
    "deform": _convolution(),
    "deform_groups": _convolution(groups=2),
    "take": _reading(layers.Take, read=lambda layer, x, n: layer(x, tf.zeros([1, n], tf.int32))),
    "grid": _reading(layers.GridSample, read=lambda layer, x, n: layer(x, _many(n, 0.1, -0.2))),
    "attention": _reading(layers.DeformableAttention, read=_attend),
    "align": _pooling(layers.RoIAlign),
    "pool": _pooling(layers.RoIPool),
    "ps_align": _pooling(layers.PSRoIAlign),
    "ps_pool": _pooling(layers.PSRoIPool),
}


def check_long_sum(name, half, count, mode, on_portable_ops):
    """The gradients are those of float32, rounded."""

    def gradients(policy):
        layer, call = LONG_SUMS[name](policy, count)
        features = tf.ones([1, 2, 2, 2], keras.DTypePolicy(policy).compute_dtype)
        call(features)

        def step(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                total = tf.reduce_sum(tf.cast(call(x), tf.float32))
            found = tape.gradient(total, layer.trainable_weights or [x])
            return [tf.cast(gradient, tf.float32) for gradient in found]

        return in_mode(step, mode)(features)

    with tf_roi_ops.portable() if on_portable_ops else contextlib.nullcontext():
        expected, actual = gradients("float32"), gradients(f"mixed_{half}")
    for ours, exact in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, exact, 2**-7, err_msg=f"{name}, {half}, {count} terms")


def fuzz_long_sums(g, run):
    name, half = g.pick(*LONG_SUMS), g.pick("float16", "bfloat16")
    check_long_sum(name, half, g.random.randint(300, 15_000), "eager", g.chance(0.5))
