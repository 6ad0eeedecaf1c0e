"""Sums that are too long for the table of cases, and results that are too large."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_roi_ops as ops
from tests.ops import run_as_raw_ops
from tests.ops.roi.cases import region_case
from tests.support.gradients import gradient_of_a_tenth
from tests.support.inputs import ones
from tests.support.rotated import CCW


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
    # The errors are those that docs/api.md promises.
    for k, sizes, error in [(1, (1000, 3000, 1), 1e-5), (0, (1, 1, 500), 1e-4)]:
        np.testing.assert_allclose(
            gradients(tf.float32, *sizes)[k], gradients(tf.float64, *sizes)[k], error
        )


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


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("function", ["roi_align", "roi_pool"])
def test_results_too_large_for_the_cache_equal_those_of_few_boxes(harness, function, dtype):
    """Here the kernels reorder the boxes, and write past the cache."""
    harness.threads = 2
    options = {"output_size": 7} | ({"return_argmax": True} if function == "roi_pool" else {})
    case = region_case("large", function, dtype, (2, 40, 50, 256), 700, wrt=(), **options)
    outputs = run_as_raw_ops(case, harness).outputs
    for name in ("boxes", "batch_indices"):
        case.inputs[name] = case.inputs[name][::50]
    harness.misalign = True
    for many, few in zip(outputs, run_as_raw_ops(case, harness).outputs, strict=True):
        np.testing.assert_array_equal(many[::50], few)


@pytest.mark.slow
@pytest.mark.parametrize(
    "boxes", [2**8, 2**16], ids=["for the allocator", "for any size arithmetic"]
)
def test_result_too_large(boxes):
    with pytest.raises(tf.errors.ResourceExhaustedError):
        ops.roi_align(ones(1, 1, 1, 2**11), ones(boxes, 4), 16384)


def test_a_huge_box_reads_only_the_samples_on_the_map(backend):
    pooled = ops.roi_align(ones(1, 6, 7, 1), [[0, 0, 2**20, 2**20, 33]], 1, **CCW)
    assert_allclose(pooled * 2.0**40, 7 * 8, rtol=0.1)
