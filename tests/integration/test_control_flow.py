"""The ops inside TensorFlow's other machinery."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests.support.inputs import random_boxes

RNG = np.random.default_rng(0)
FEATURES = tf.constant(RNG.standard_normal((2, 9, 11, 4)), tf.float32)
BOXES = tf.constant(random_boxes(RNG, (2, 5), (11, 9)))


def head(features, boxes, indices):
    """Every op that can take a dynamic number of boxes, and the gradients."""
    with tf.GradientTape() as tape:
        tape.watch([features, boxes])
        pooled = [
            ops.roi_align(features, boxes, 2, batch_indices=indices),
            ops.roi_pool(features[:1], boxes, 2),
            ops.ps_roi_pool(
                features, tf.concat([tf.cast(indices[:, None], tf.float32), boxes], 1), 2
            ),
            ops.ps_roi_align(features, boxes, 2, boxes_per_image=tf.stack([0, tf.shape(boxes)[0]])),
            ops.multilevel_roi_align([features[:1]], boxes[None], 2, strides=[1]),
            ops.box_iou(boxes, BOXES[0], mode="giou"),
            ops.box_iou(BOXES[1], boxes, mode="diou"),
        ]
        loss = tf.add_n([tf.reduce_sum(tf.sin(x + 1)) for x in pooled])
    matches = ops.match_boxes(BOXES[0] + 0.5, boxes, keep_best=True)
    return (
        pooled,
        tape.gradient(loss, [features, boxes]),
        matches,
        ops.nms(boxes, -boxes[:, 0] - 9, 8),
        ops.multiclass_nms(boxes, -boxes[:, :2] - 9, 8),
        ops.crop_masks(tf.transpose(features[:1], [0, 3, 1, 2]), boxes[None], indices[None], 2),
        ops.paste_masks(pooled[0][..., 0], boxes, 9, threshold=None),
    )


@pytest.mark.parametrize("kept", [0, 3, 10])
def test_padding_rows_of_a_dynamic_number_of_boxes_change_nothing(kept):
    def masked(features, boxes, indices, keep):
        return head(features, tf.boolean_mask(boxes, keep), tf.boolean_mask(indices, keep))

    keep = np.random.default_rng(0).permutation(10) < kept
    # The dropped rows would be an error, or would spread NaN.
    boxes = np.where(keep[:, None], tf.reshape(BOXES, [10, 4]), np.nan)
    inputs = (
        FEATURES,
        tf.constant(boxes),
        tf.constant(np.where(keep, np.arange(10) % 2, 7)),
        tf.constant(keep),
    )
    compiled = tf.function(masked, jit_compile=True)(*inputs)
    for actual, expected in zip(*map(tf.nest.flatten, (compiled, masked(*inputs))), strict=True):
        assert actual.shape == expected.shape
        assert_allclose(actual, expected, atol=1e-4)


def test_map_whose_size_depends_on_the_data_is_refused_under_xla():
    @tf.function(jit_compile=True)
    def pool(features, rows):
        return ops.roi_align(tf.boolean_mask(features, rows, axis=1), BOXES, 2)

    with pytest.raises(tf.errors.InvalidArgumentError, match="axis H of a map must not depend"):
        pool(FEATURES, tf.range(9) < 5)


@pytest.mark.parametrize("xla", [False, True])
def test_while_loop_and_its_gradient(xla):
    def total(features, steps):
        def step(k, x):
            values, mask = ops.max_pool_with_mask(x, 2, padding="same")
            shift = tf.reduce_mean(ops.roi_align(x, BOXES + tf.cast(k, tf.float32), 2))
            return k + 1, ops.max_unpool(values, mask, tf.shape(x)[1:3]) * 0.5 + x + shift

        with tf.GradientTape() as tape:
            tape.watch(features)
            _, x = tf.while_loop(lambda k, _: k < steps, step, (0, features), maximum_iterations=5)
        return x, tape.gradient(x, features)

    actual = tf.function(total, jit_compile=xla)(FEATURES, tf.constant(3))
    assert_allclose(actual, total(FEATURES, 3), atol=1e-4)


def test_dataset_map_with_ragged_batches():
    ragged = tf.RaggedTensor.from_tensor(BOXES, lengths=[5, 2])
    dataset = tf.data.Dataset.from_tensor_slices((FEATURES, ragged)).ragged_batch(2).repeat(4)
    for pooled in dataset.map(lambda x, boxes: ops.roi_align(x, boxes, 2), num_parallel_calls=4):
        assert_array_equal(pooled.values, ops.roi_align(FEATURES, ragged, 2).values)


def test_vectorized_map():
    def one_image(inputs):
        return ops.roi_align(inputs[0][None], inputs[1], 2)

    assert_array_equal(
        tf.vectorized_map(one_image, (FEATURES, BOXES)), ops.roi_align(FEATURES, BOXES, 2)
    )


def test_jacobian():
    with tf.GradientTape() as tape:
        tape.watch(FEATURES)
        pooled = ops.roi_pool(FEATURES, BOXES[:, :2], 1)
    assert_allclose(tf.tensordot(tape.jacobian(pooled, FEATURES), FEATURES, 4), pooled, atol=1e-6)


@pytest.mark.parametrize("xla", [False, True])
def test_many_python_threads_at_once(xla):
    features = tf.tile(FEATURES, [1, 4, 4, 16])  # Enough work to involve the thread pool.
    pool = tf.function(
        lambda shift: ops.roi_align(features, tf.tile(BOXES, [1, 20, 1]) * 4 + shift, 7),
        jit_compile=xla,
    )
    shifts = tf.unstack(tf.range(32.0))
    expected = [pool(shift) for shift in shifts]
    with ThreadPoolExecutor(8) as threads:
        assert_array_equal(list(threads.map(pool, shifts)), expected)
