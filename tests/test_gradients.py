"""Gradients against finite differences, in float64."""

from functools import partial

import numpy as np
import tensorflow as tf

import tf_roi_ops as ops
from tests.cases.inputs import random_boxes
from tests.families.iou import IOU_MODES
from tests.families.regions.seeded import CONVENTIONS
from tests.through_tensorflow import in_mode

BOXES = np.array([[0.7, 0.4, 4.3, 3.2], [-1.3, 1.1, 2.6, 6.9], [3.1, 2.2, 3.6, 2.45]])
REGION = {"boxes": BOXES, "output_size": 2, "batch_indices": [1, 0, 1]}


def random(*shape):
    return tf.constant(np.random.default_rng(shape).standard_normal(shape))


def unpool_after_pool(x):
    values, mask = ops.max_pool_with_mask(x, 2, 1, padding="same")
    return ops.max_unpool(values, mask, x.shape[1:3])


OF_FEATURES = {
    "roi_align": partial(ops.roi_align, **REGION),
    "roi_align legacy": partial(ops.roi_align, **REGION, aligned=False, sampling_ratio=2),
    "roi_align max": partial(ops.roi_align, **REGION, mode="max"),
    "multilevel": lambda x: ops.multilevel_roi_align(
        [x, x[:, ::2, ::2] * 3], **REGION, strides=[1, 2], canonical_size=4, canonical_stride=2
    ),
    "roi_pool": partial(ops.roi_pool, **REGION),
    "roi_pool argmax": lambda x: ops.roi_pool(x, **REGION, return_argmax=True).values,
    "ps_roi_pool max": partial(ops.ps_roi_pool, **REGION, mode="max"),
    "ps_roi_align": partial(ops.ps_roi_align, **REGION),
    "ps_roi_align max": partial(ops.ps_roi_align, **REGION, mode="max"),
    "max_pool_with_mask": lambda x: ops.max_pool_with_mask(x, 3, 2, padding=1).values,
    "max_unpool": unpool_after_pool,
}


def gradient_of_squares(function, x, *others):
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(function(x, *others) ** 2)
    return tape.gradient(loss, x)


def tangent_of(function, x, moves):
    with tf.autodiff.ForwardAccumulator(x, moves) as accumulator:
        result = function(x)
    return accumulator.jvp(result)


class GradientTest(tf.test.TestCase):
    def check(self, function, *inputs):
        theoretical, numerical = tf.test.compute_gradient(function, inputs, delta=1e-6)
        self.assertGreater(np.abs(numerical[0]).max(), 0)
        self.assertAllClose(theoretical, numerical, rtol=1e-6, atol=1e-6)

    def test_features(self):
        conventions = {
            name: partial(ops.ps_roi_pool, **REGION, convention=name) for name in CONVENTIONS
        }
        for name, function in (OF_FEATURES | conventions).items():
            with self.subTest(name):
                self.check(function, random(2, 4, 5, 4))

    def test_gradient_of_the_gradient(self):
        for name, function in OF_FEATURES.items():
            with self.subTest(name):
                self.check(
                    tf.function(partial(gradient_of_squares, function), autograph=False),
                    random(2, 4, 5, 4),
                )

    def test_third_order(self):
        for name in ("roi_pool", "max_unpool"):
            with self.subTest(name):
                second = partial(
                    gradient_of_squares, partial(gradient_of_squares, OF_FEATURES[name])
                )
                self.check(second, random(2, 3, 4, 1))

    def test_boxes(self):
        features = random(2, 5, 6, 3)
        for options in [{}, {"aligned": False, "sampling_ratio": 2}, {"box_format": "center_xywh"}]:
            with self.subTest(options):
                options = {"output_size": (2, 3), "batch_indices": [1, 0, 1], **options}
                self.check(partial(ops.roi_align, features, spatial_scale=0.83, **options), BOXES)
                pyramid = {"strides": [1.13, 2.31], "canonical_size": 4, "canonical_stride": 2}
                maps = [features, random(2, 3, 3, 3)]
                self.check(partial(ops.multilevel_roi_align, maps, **pyramid, **options), BOXES)

    def test_gradient_of_features_moves_with_the_boxes(self):
        def pool(features, boxes):
            return ops.roi_align(features, boxes, 2, spatial_scale=0.83)

        self.check(partial(gradient_of_squares, pool, random(1, 5, 6, 2)), BOXES)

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

    def test_boxes_have_no_gradient_elsewhere(self):
        boxes = tf.constant(BOXES)
        for function in [
            partial(ops.roi_align, mode="max"),
            ops.roi_pool,
            ops.ps_roi_pool,
            ops.ps_roi_align,
        ]:
            with tf.GradientTape() as tape:
                tape.watch(boxes)
                pooled = function(random(1, 5, 6, 4), boxes, 2)
            self.assertIsNone(tape.gradient(pooled, boxes))

    def test_a_maximum_that_was_traced_without_a_tape(self):
        features = random(1, 5, 6, 4)
        with_mode = (ops.roi_align, ops.ps_roi_align, ops.ps_roi_pool)
        for function in [ops.roi_pool, *(partial(f, mode="max") for f in with_mode)]:
            pool = partial(function, boxes=BOXES, output_size=2)
            traced = tf.function(lambda x, pool=pool: pool(x), autograph=False)
            self.assertAllEqual(*(gradient_of_squares(f, features) for f in (pool, traced)))

    def test_gradient_penalty_through_a_function(self):
        """A function under two tapes differentiates the boxes' gradient too, which nobody wants."""
        pool, features = tf.function(partial(ops.roi_align, output_size=2)), random(1, 5, 6, 2)
        first = partial(gradient_of_squares, pool)
        self.check(lambda x: first(x, tf.constant(BOXES)), features)

    def test_second_derivative_by_boxes_is_refused(self):
        first = partial(gradient_of_squares, lambda boxes: ops.box_iou(boxes, BOXES + 0.3))
        with self.assertRaisesRegex(
            tf.errors.InvalidArgumentError, "cannot be differentiated again"
        ):
            gradient_of_squares(first, tf.constant(BOXES))

    def test_forward_mode_in_the_boxes(self):
        features, others = random(2, 5, 6, 3), BOXES[:2] + 0.3
        ragged = partial(tf.RaggedTensor.from_row_lengths, row_lengths=[2, 1], validate=False)
        named = {"output_size": 2, "batch_indices": [1, 0, 1]}
        for k, function in enumerate(
            [
                partial(ops.roi_align, features, spatial_scale=0.83, **named),
                partial(ops.multilevel_roi_align, [features], strides=[1.13], **named),
                partial(ops.box_iou, boxes2=others, mode="giou"),
                partial(ops.box_iou, others, mode="iof"),
                lambda x: ops.box_iou(ragged(BOXES + 0.2), tf.stack([x, x * 0.9])).values,
            ]
        ):
            moves = random(3, 4)
            expected = (function(BOXES + moves * 1e-6) - function(BOXES - moves * 1e-6)) / 2e-6
            for mode in ("eager", "xla")[: 2 - k % 2]:
                with self.subTest(k=k, mode=mode):
                    tangent = in_mode(partial(tangent_of, function), mode)
                    self.assertAllClose(tangent(tf.constant(BOXES), moves), expected)
        overlap = partial(ops.box_iou, boxes2=[[1, 1, 4, 4]])
        tangent = tangent_of(overlap, tf.constant([[0.0, 0, 2, 2]]), tf.ones([1, 4]))
        self.assertAllClose(tangent, [[0.18056]], atol=1e-5)

    def test_a_diverged_box_has_no_second_derivative_either(self):
        features, boxes = random(1, 5, 6, 4), [[np.nan, 0, 2, 2], [0, 0, 3, 3]]
        for function in (ops.roi_align, ops.ps_roi_align, ops.ps_roi_pool, ops.roi_pool):
            pool = partial(function, boxes=boxes, output_size=2)
            tangent = tangent_of(pool, features, tf.ones_like(features))
            self.assertAllClose(tangent[0], np.zeros(tangent.shape[1:]))
            self.assertAllClose(tangent[1], np.ones(tangent.shape[1:]))

    def test_boxes_on_a_photograph(self):
        photograph = np.random.default_rng(0).integers(0, 256, (1, 5, 6, 3), np.uint8)
        gradients = (
            gradient_of_squares(
                partial(ops.roi_align, x, output_size=2), tf.constant(BOXES, tf.float32)
            )
            for x in (photograph, photograph.astype(np.float32))
        )
        self.assertAllClose(*gradients)
