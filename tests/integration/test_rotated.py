"""Rotated boxes in every op that takes them."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests.support.gradients import gradient_of_squares
from tests.support.inputs import MAP, ones, rotated_boxes
from tf_roi_ops.losses import IoULoss

ROTATED = {"box_format": "rotated_degrees_ccw"}
RNG = np.random.default_rng(0)
BOXES = rotated_boxes(RNG, (2, 6), 9, **ROTATED)
FEATURES = RNG.standard_normal((2, 8, 9, 3)).astype(np.float32)
SCORES = RNG.random((2, 6, 3), np.float32)


AT_ANGLE_0 = {
    "diou": lambda x, **named: ops.box_iou(x, x[:, ::-1], mode="diou", **named),
    "iof": lambda x, **named: ops.box_iou(x, x[0], mode="iof", **named),
    "loss": lambda x, **named: IoULoss("diou", **named)(x[::-1], tf.abs(x)),
    "match": lambda x, **named: ops.match_boxes(x, x[0, :3], keep_best=True, **named),
    "nms": lambda x, **named: ops.nms(x, SCORES[..., 0], 6, iou_threshold=0.1, **named),
    "soft": lambda x, **named: ops.multiclass_nms(x, SCORES, 9, method="linear", **named)[1:],
    "align": partial(ops.roi_align, FEATURES, output_size=(2, 3), spatial_scale=0.9),
    "legacy": partial(ops.roi_align, FEATURES, output_size=2, aligned=False, sampling_ratio=2),
    "pyramid": partial(
        ops.multilevel_roi_align,
        [FEATURES, FEATURES[:, ::2, ::2]],
        output_size=2,
        strides=[1, 2],
        canonical_size=30,
    ),
}


@pytest.mark.parametrize("name", AT_ANGLE_0)
def test_angle_0_is_the_axis_aligned_form(name):
    axis_aligned = tf.constant(np.concatenate([BOXES[..., :2], abs(BOXES[..., 2:4])], -1))
    forms = [
        partial(AT_ANGLE_0[name], box_format="center_xywh"),
        lambda x: AT_ANGLE_0[name](tf.pad(x, [[0, 0], [0, 0], [0, 1]]), **ROTATED),
    ]
    for expected, actual in zip(
        *(tf.nest.flatten(form(axis_aligned)) for form in forms), strict=True
    ):
        assert_allclose(actual, expected, atol=1e-5)
    if name in ("diou", "iof"):
        expected, actual = (gradient_of_squares(form, axis_aligned) for form in forms)
        assert_allclose(actual, expected, atol=1e-4)


def test_every_form_of_boxes():
    pool = partial(ops.roi_align, FEATURES, output_size=2, flatten=True, **ROTATED)
    flat, images, valid = BOXES.reshape(-1, 5), np.repeat([0, 1], 6), np.arange(12) % 3 > 0
    expected = pool(BOXES) * valid[:, None, None, None]
    ragged = partial(tf.RaggedTensor.from_row_lengths, row_lengths=[6, 6])
    for boxes, named in [
        (BOXES, {"valid": valid.reshape(2, 6)}),
        (ragged(flat), {"valid": ragged(valid)}),
        (np.column_stack([images, flat]), {"valid": valid}),
        (flat, {"batch_indices": images, "valid": valid}),
        (flat, {"boxes_per_image": [6, 6], "valid": valid}),
    ]:
        assert_array_equal(pool(boxes, **named), expected)
    nested = tf.ragged.constant([BOXES[0, :2].tolist(), []])
    padded = ops.match_boxes(BOXES, BOXES[:, :2] * [[[1]], [[0]]], **ROTATED).indices
    assert_array_equal(ops.match_boxes(BOXES, nested, **ROTATED).indices, padded)
    assert ops.box_iou(BOXES, nested, **ROTATED).to_list()[1] == [[]] * 6
    assert ops.nms([], [], 2, **ROTATED).count == 0
    assert ops.nms(flat, valid * 1.0, 12, iou_threshold=1, valid=valid, **ROTATED).count == 8


def test_layers():
    features, boxes = keras.Input((None, None, 3)), keras.Input((None, 5))
    masked = keras.layers.Masking()(boxes)
    outputs = [
        ops.layers.RoIAlign(2, **ROTATED)(features, masked),
        ops.layers.BoxIoU(**ROTATED)(masked, boxes),
        ops.layers.MultiClassNMS(4, **ROTATED)(masked, boxes).boxes,
    ]
    assert [x.shape[-2:] for x in outputs] == [(2, 3), (None, None), (4, 5)]
    model = keras.Model.from_config(keras.Model([features, boxes], outputs).get_config())
    pooled, overlaps, _ = model([FEATURES, BOXES * np.float32([1] * 5 + [0])[:, None]])
    assert_array_equal(pooled[:, :5], ops.roi_align(FEATURES, BOXES[:, :5], 2, **ROTATED))
    assert not np.any(pooled[:, 5]) and not np.any(overlaps[:, 5])


FOUR, FIVE = ones(2, 4), ones(2, 5)
NEEDS_AXIS_ALIGNED = (
    "box_format must be one of 'xyxy', .* 'rel_center_xywh', got 'rotated_degrees_ccw'"
)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **named: ops.box_iou(x, x, **named),
        lambda x, **named: ops.match_boxes(x, x, **named),
        lambda x, **named: ops.nms(x, ones(2), 1, **named),
        lambda x, **named: ops.multiclass_nms(x, FOUR, 1, **named),
        lambda x, **named: ops.roi_align(MAP, x[None], 1, **named),
        lambda x, **named: ops.multilevel_roi_align(
            [MAP], x, 1, strides=[1], batch_indices=[0, 0], **named
        ),
        lambda x, **named: IoULoss("iou", **named)(x, x),
    ],
)
def test_boxes_of_the_other_kind_name_the_formats(call):
    with pytest.raises(
        ValueError, match=r"5 numbers .* For 4, box_format is one of 'xyxy', 'yxyx'"
    ):
        call(FOUR, **ROTATED)
    with pytest.raises(ValueError, match=r"4 numbers .* For 5, box_format is one of 'rotated_rad"):
        call(FIVE)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (partial(ops.roi_pool, MAP, FIVE, 1), NEEDS_AXIS_ALIGNED),
        (partial(ops.ps_roi_align, MAP, FIVE, 1), NEEDS_AXIS_ALIGNED),
        (partial(ops.layers.PSRoIPool, 1), NEEDS_AXIS_ALIGNED),
        (partial(ops.roi_align, MAP, FIVE, 1, mode="max"), "'avg' with a rotated box_format"),
        (partial(ops.box_iou, FIVE, FIVE, offset=1), "offset must be 0 with a rotated box_format"),
        (
            partial(IoULoss, "giou"),
            "mode must be 'iou', 'iof' or 'diou' with a rotated box_format, got 'giou'",
        ),
    ],
)
def test_what_has_no_rotated_form(call, words):
    with pytest.raises(ValueError, match=words):
        call(**ROTATED)
