"""The overlap of rotated boxes on hard pairs, its gradients, and its loss."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tf_roi_ops as ops
from tests.ops.iou import hard_pairs
from tests.support.gradients import GradientTestCase, tangent_of
from tests.support.inputs import rotated_boxes
from tf_roi_ops.losses import IoULoss

ROTATED = {"box_format": "rotated_degrees_ccw"}
RNG = np.random.default_rng(0)
BOXES = rotated_boxes(RNG, (2, 6), 9, **ROTATED)


def test_hard_pairs(backend):
    errors = hard_pairs.largest_errors(16_000)
    assert max(errors.values()) < hard_pairs.MOST_ERROR, errors


def test_portable_ops_give_the_same_bits():
    """So both back ends decide alike."""
    boxes = rotated_boxes(RNG, (200,), 50, **ROTATED)
    for box_format in ("rotated_degrees_ccw", "rotated_radians_cw"):
        compare = partial(ops.box_iou, box_format=box_format)
        compiled = compare(boxes, boxes)
        with ops.portable():
            assert_array_equal(tf.function(compare)(tf.constant(boxes), boxes), compiled)


class GradientTest(GradientTestCase):
    def test_overlap(self):
        first, second = BOXES.astype(float)
        for mode in ("iou", "iof", "diou"):
            compare = partial(ops.box_iou, boxes2=second, mode=mode, **ROTATED)
            self.check(partial(ops.box_iou, mode=mode, **ROTATED), first, second)
            expected = (compare(first + 1e-6) - compare(first - 1e-6)) / 2e-6
            moves = tf.ones_like(first)
            self.assertAllClose(tangent_of(compare, tf.constant(first), moves), expected)

    def test_it_is_finite_for_all_finite_boxes(self):
        sizes = [0, 1e-45, 1e-20, 2.0**-40, 1e-10, 1, 2, 90, 1e18, 3e38]
        boxes = tf.constant(
            RNG.choice(sizes, (500, 5)) * RNG.choice([-1, 1, 1], (500, 5)), "float32"
        )
        _, first, second = zip(*hard_pairs.kinds_of_pairs(RNG, 40, **ROTATED), strict=True)
        for x in (boxes, tf.concat([*first[:1], *second], 0)):
            for mode in ("iou", "iof", "diou"):
                with tf.GradientTape() as tape:
                    tape.watch(x)
                    overlaps = ops.box_iou(x, x, mode=mode, **ROTATED)
                self.assertAllInRange(overlaps, -1.001 * (mode == "diou"), 1)
                self.assertTrue(np.isfinite(tape.gradient(overlaps, x)).all(), mode)


@pytest.mark.parametrize("mode", ["iou", "diou"])
def test_the_loss_fits_a_box_to_its_target(mode):
    target, box = (
        tf.constant([[5, 4, 6, 2, 0.6], [0] * 5]),
        keras.Variable([[4, 5, -4, 3, 0.0]] * 2),
    )
    loss = IoULoss(mode, "rotated_radians_cw")
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.05, 500))

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            value = loss(target, box)
        optimizer.apply(tape.gradient(value, [box]), [box])

    for _ in range(500):
        step()
    # It may end a quarter turn off, with its sides swapped, which is the same box.
    assert ops.box_iou(box[:1], target[:1], box_format="rotated_radians_cw") > 0.995
    assert_array_equal(box[1], [4, 5, -4, 3, 0])
