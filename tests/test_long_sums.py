"""Sums that are too long for the table of cases."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops
from tests.fuzz import layers


@pytest.mark.parametrize("pool", [ops.roi_align, ops.ps_roi_pool])
def test_the_mean_of_a_large_bin_does_not_drift(pool):
    mean = tf.function(lambda x: pool(x, [[0, 0, 4000, 3000]], 1), jit_compile=True)
    np.testing.assert_allclose(mean(tf.ones([1, 3000, 4000, 1])), 1, 1e-5)


def test_the_gradients_of_long_sums_do_not_drift():
    def gradients(dtype, height, width, bins):
        ramp = tf.cast(np.add.outer(np.arange(height), np.arange(width))[None, ..., None], dtype)
        boxes = tf.constant([[0.25, 0.25, width - 0.25, height - 0.25]], dtype)
        with tf.GradientTape() as tape:
            tape.watch([ramp, boxes])
            pooled = ops.roi_align(ramp, boxes, bins) * 0.1
        return tape.gradient(pooled, [ramp, boxes])

    # A box's gradient sums over a large bin, and a pixel's over many bins.
    for k, sizes in [(1, (1000, 3000, 1)), (0, (1, 1, 500))]:
        np.testing.assert_allclose(
            gradients(tf.float32, *sizes)[k], gradients(tf.float64, *sizes)[k], 1e-5
        )


@pytest.mark.parametrize("name", layers.LONG_SUMS)
@pytest.mark.parametrize(
    ("half", "mode", "on_stock_ops"),
    [("float16", "eager", False), ("bfloat16", "xla", False), ("bfloat16", "eager", True)],
)
def test_no_sum_runs_in_half_precision(name, half, mode, on_stock_ops):
    layers.check_long_sum(name, half, 20_000, mode, on_stock_ops)


def gradient_of_a_tenth(function, features):
    with tf.GradientTape() as tape:
        tape.watch(features)
        result = 0.1 * function(features)
    return tape.gradient(result, features).numpy()


@pytest.mark.parametrize("channels", [1, 9])
def test_many_points_on_one_pixel(channels):
    grid = tf.fill([1, 2048 // channels, 2048, 2], 5.0)
    gradient = gradient_of_a_tenth(
        lambda x: ops.grid_sample(x, grid, padding="border"), tf.ones([1, 4, 4, channels])
    )
    np.testing.assert_allclose(gradient[0, 3, 3], 0.1 * grid.shape[1] * 2048, 1e-4)


def test_many_samples_of_a_rotated_box_on_one_pixel():
    box, options = [[2.5, 2.5, 0.5, 0.5, 0.3]], {"box_format": "rotated_radians_cw"}
    gradient = gradient_of_a_tenth(
        lambda x: ops.roi_align(x, box, 14, sampling_ratio=256, **options), tf.ones([1, 5, 5, 1])
    )
    np.testing.assert_allclose(gradient.sum(), 19.6, 1e-4)


@pytest.mark.parametrize("pool", [ops.roi_align, ops.roi_pool, ops.ps_roi_align, ops.ps_roi_pool])
def test_many_boxes_on_one_pixel(pool):
    boxes = tf.tile([[0.0, 0, 1, 1]], [300_000, 1])
    gradient = gradient_of_a_tenth(lambda x: pool(x, boxes, 1), tf.ones([1, 1, 1, 1]))
    np.testing.assert_allclose(gradient, 30_000, 1e-4)
