"""The gradients of box_iou, against finite differences in float64."""

from functools import partial

import numpy as np
import tensorflow as tf

import tf_roi_ops as ops
from tests.ops.iou.reference import IOU_MODES
from tests.support.gradients import GradientTestCase, gradient_of_squares, tangent_of
from tests.support.inputs import random_boxes
from tests.support.rotated import CW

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

    def test_second_derivative_by_boxes(self):
        boxes, others = np.vstack([BOXES, [0, 0, 2, 3]]), BOXES + np.array([0.31, 0.23, 0.17, 0.42])

        def first(mode, boxes, others):
            with tf.GradientTape() as tape:
                tape.watch(boxes)
                overlaps = ops.box_iou(boxes, others, mode=mode)
                # CIoU's gradient holds its weight constant, so it is not the value's slope.
                terms = overlaps if mode == "ciou" else overlaps**2
            return tape.gradient(terms, boxes)

        for mode in IOU_MODES:
            with self.subTest(mode):
                modes = ["eager", "xla"] if mode == "iou" else ["eager"]
                self.check_penalty(partial(first, mode), boxes, others, modes=modes)

    def test_second_derivative_by_rotated_boxes(self):
        boxes = np.array([[3, 2, 4, 3, 20], [2.5, 2.6, 2, 5, -50], [30, 2, 4, 3, 20]])
        first = partial(gradient_of_squares, partial(ops.box_iou, mode="diou", **CW))
        self.check_penalty(
            first, boxes, boxes[:2] + np.array([0.4, -0.3, 0.2, 0.5, 31]), modes=["eager"]
        )

    def test_second_derivative_is_finite_for_padding(self):
        boxes = tf.constant(
            [[0.0, 0, 0, 0], [-1, -1, -1, -1], [0, 0, 2, 2], [3, 3, 1, 1], [1, 0, 1, 2]]
        )
        rotated = tf.concat([boxes, tf.zeros([5, 1])], 1)
        for x, options in [
            *((boxes, {"mode": x}) for x in IOU_MODES),
            (rotated, {"mode": "diou", **CW}),
        ]:
            first = partial(gradient_of_squares, lambda x, o=options: ops.box_iou(x, x, **o))
            self.assertTrue(np.isfinite(gradient_of_squares(first, x)).all(), options)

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
