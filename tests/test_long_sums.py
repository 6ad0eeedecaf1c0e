"""Sums that are too long for the table of cases."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops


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
