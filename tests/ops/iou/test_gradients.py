"""The gradients of box_iou, against finite differences in float64."""

from functools import partial

import numpy as np
import tensorflow as tf

import tf_roi_ops as ops
from tests.ops.iou.reference import IOU_MODES
from tests.support.gradients import GradientTestCase, gradient_of_squares, tangent_of
from tests.support.inputs import random_boxes

BOXES = np.array([[0.7, 0.4, 4.3, 3.2], [-1.3, 1.1, 2.6, 6.9], [3.1, 2.2, 3.6, 2.45]])


class GradientTest(GradientTestCase):
    def test_iou(self):
        rng = np.random.default_rng(0)
        first, second = (
            random_boxes(rng, (2, 4), 9, "float64"),
            random_boxes(rng, (2, 4), 9, "float64"),
        )
        second = (first + second) / 2  # So that pairs overlap.
        for mode in set(IOU_MODES) - {"ciou"}:  # Its weight is held constant; the cases check that.
            for options in [{}, {"paired": True}, {"offset": 1}, {"box_format": "yxyx"}]:
                with self.subTest(mode=mode, **options):
                    self.check(partial(ops.box_iou, mode=mode, **options), first, second)

    def test_iou_is_finite_for_all_finite_boxes(self):
        rng = np.random.default_rng(0)
        for dtype in (np.float32, np.float64):
            limits = np.finfo(dtype)
            sizes = [
                0,
                limits.smallest_subnormal,
                limits.tiny,
                1e-20,
                2.0**-40,
                1e-10,
                1,
                1e18,
                limits.max,
            ]
            boxes = tf.constant(
                (rng.choice(sizes, (400, 4)) * rng.choice([-1, 1], (400, 4))).astype(dtype)
            )
            for mode in IOU_MODES:
                with tf.GradientTape() as tape:
                    tape.watch(boxes)
                    overlaps = ops.box_iou(boxes, boxes[::-1], mode=mode)
                self.assertAllInRange(overlaps, -2, 1)
                self.assertTrue(np.isfinite(tape.gradient(overlaps, boxes)).all(), (dtype, mode))

    def test_second_derivative_by_boxes_is_refused(self):
        first = partial(gradient_of_squares, lambda boxes: ops.box_iou(boxes, BOXES + 0.3))
        with self.assertRaisesRegex(
            tf.errors.InvalidArgumentError, "cannot be differentiated again"
        ):
            gradient_of_squares(first, tf.constant(BOXES))

    def test_forward_mode(self):
        others = BOXES[:2] + 0.3
        ragged = partial(tf.RaggedTensor.from_row_lengths, row_lengths=[2, 1], validate=False)
        self.check_forward_mode(partial(ops.box_iou, boxes2=others, mode="giou"), BOXES)
        self.check_forward_mode(partial(ops.box_iou, others, mode="iof"), BOXES, ["eager"])
        self.check_forward_mode(
            lambda x: ops.box_iou(ragged(BOXES + 0.2), tf.stack([x, x * 0.9])).values, BOXES
        )
        overlap = partial(ops.box_iou, boxes2=[[1, 1, 4, 4]])
        tangent = tangent_of(overlap, tf.constant([[0.0, 0, 2, 2]]), tf.ones([1, 4]))
        self.assertAllClose(tangent, [[0.18056]], atol=1e-5)
