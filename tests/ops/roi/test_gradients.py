"""The gradients of the RoI ops, against finite differences in float64."""

from functools import partial
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops
from tests.ops.roi.cases import CONVENTIONS
from tests.support.gradients import GradientTestCase, gradient_of_squares, random, tangent_of
from tests.support.inputs import rotated_boxes
from tests.support.rotated import CCW
from tf_roi_ops._core import raw_ops

BOXES = np.array([[0.7, 0.4, 4.3, 3.2], [-1.3, 1.1, 2.6, 6.9], [3.1, 2.2, 3.6, 2.45]])
REGION = {"boxes": BOXES, "output_size": 2, "batch_indices": [1, 0, 1]}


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
}


class GradientTest(GradientTestCase):
    def test_features(self):
        conventions = {
            name: partial(ops.ps_roi_pool, **REGION, convention=name) for name in CONVENTIONS
        }
        self.check_each(OF_FEATURES | conventions, random(2, 4, 5, 4))

    def test_second_order(self):
        self.check_second_order(OF_FEATURES, random(2, 4, 5, 4))

    def test_third_order(self):
        self.check_third_order(OF_FEATURES["roi_pool"], random(2, 3, 4, 1))

    def test_features_of_rotated_boxes(self):
        boxes = rotated_boxes(np.random.default_rng(0), (2, 6), 9, **CCW)
        pool = partial(ops.roi_align, boxes=boxes, output_size=2, spatial_scale=0.4, **CCW)
        self.check(pool, random(2, 3, 4, 3))
        self.check(partial(gradient_of_squares, pool), random(2, 3, 4, 1))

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

    def test_second_derivative_by_boxes(self):
        def pool(boxes, features):
            return ops.roi_align(features, boxes, 2, spatial_scale=0.83)

        def pyramid(boxes, fine, coarse):
            levels = {"strides": [1.13, 2.31], "canonical_size": 4, "canonical_stride": 2}
            return ops.multilevel_roi_align([fine, coarse], boxes, 2, sampling_ratio=1, **levels)

        features, first = random(1, 5, 6, 2), partial(gradient_of_squares, pool)
        self.check_penalty(first, BOXES, features)
        self.check_penalty(
            partial(gradient_of_squares, pyramid),
            BOXES,
            features,
            random(1, 3, 3, 2),
            modes=["eager"],
        )
        third = partial(gradient_of_squares, lambda *xs: first(*xs) / 9)
        self.check_penalty(third, BOXES, features, modes=["eager"])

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

    def test_forward_mode_in_the_boxes(self):
        features, named = random(2, 5, 6, 3), {"output_size": 2, "batch_indices": [1, 0, 1]}
        self.check_forward_mode(
            partial(ops.roi_align, features, spatial_scale=0.83, **named), BOXES
        )
        pyramid = partial(ops.multilevel_roi_align, [features], strides=[1.13], **named)
        self.check_forward_mode(tf.function(pyramid, autograph=False), BOXES, ["eager"])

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


def test_box_gradient_is_not_computed_unless_asked_for():
    with mock.patch.object(raw_ops, "call", wraps=raw_ops.call) as call:
        gradient_of_squares(OF_FEATURES["roi_align"], random(2, 4, 5, 4))
    assert [c.args[0] for c in call.call_args_list] == ["RoiAlign", "RoiAlignGrad"]


@pytest.mark.parametrize(
    ("function", "options", "channels", "with_tape"),
    [
        (ops.roi_align, {"mode": "max"}, 16, True),
        (ops.roi_pool, {}, 16, False),
        (ops.roi_pool, {}, 2, True),
    ],
)
def test_a_maximum_stores_its_argmax_only_for_a_gradient_that_reads_it(
    function, options, channels, with_tape
):
    pool = partial(function, boxes=BOXES, output_size=2, **options)
    features = random(1, 5, 6, channels)
    with mock.patch.object(raw_ops, "call", wraps=raw_ops.call) as call:
        pool(features)
        gradient_of_squares(pool, features)
    poolings = [c.kwargs for c in call.call_args_list if c.args[0] in ("RoiAlign", "RoiPool")]
    has_gpu = bool(tf.config.list_logical_devices("GPU"))
    assert [attrs.get("return_argmax", False) for attrs in poolings] == [
        False,
        with_tape or has_gpu,
    ]
