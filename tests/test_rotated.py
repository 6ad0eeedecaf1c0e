"""What the table of cases does not show of rotated boxes."""

import contextlib
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests import hard_pairs
from tests.cases.inputs import MAP, ones, rotated_boxes
from tests.test_gradients import gradient_of_squares, tangent_of
from tf_roi_ops.losses import IoULoss

TURNED = {"box_format": "rotated_degrees_ccw"}
RNG = np.random.default_rng(0)
BOXES = rotated_boxes(RNG, (2, 6), 9, **TURNED)
FEATURES = RNG.standard_normal((2, 8, 9, 3)).astype(np.float32)
SCORES = RNG.random((2, 6, 3), np.float32)
BACK_ENDS = [contextlib.nullcontext, ops.portable]


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_hard_pairs(back_end):
    with back_end():
        errors = hard_pairs.largest_errors(16_000)
    assert max(errors.values()) < hard_pairs.MOST_ERROR, errors


def test_stock_ops_give_the_same_bits():
    """So both back ends decide alike."""
    boxes = rotated_boxes(RNG, (200,), 50, **TURNED)
    for box_format in ("rotated_degrees_ccw", "rotated_radians_cw"):
        compare = partial(ops.box_iou, box_format=box_format)
        compiled = compare(boxes, boxes)
        with ops.portable():
            assert_array_equal(tf.function(compare)(tf.constant(boxes), boxes), compiled)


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
def test_angle_0_is_the_upright_form(name):
    upright = tf.constant(np.concatenate([BOXES[..., :2], abs(BOXES[..., 2:4])], -1))
    forms = [
        partial(AT_ANGLE_0[name], box_format="center_xywh"),
        lambda x: AT_ANGLE_0[name](tf.pad(x, [[0, 0], [0, 0], [0, 1]]), **TURNED),
    ]
    for expected, actual in zip(*(tf.nest.flatten(form(upright)) for form in forms), strict=True):
        assert_allclose(actual, expected, atol=1e-5)
    if name in ("diou", "iof"):
        expected, actual = (gradient_of_squares(form, upright) for form in forms)
        assert_allclose(actual, expected, atol=1e-4)


def test_every_form_of_boxes():
    pool = partial(ops.roi_align, FEATURES, output_size=2, flatten=True, **TURNED)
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
    padded = ops.match_boxes(BOXES, BOXES[:, :2] * [[[1]], [[0]]], **TURNED).indices
    assert_array_equal(ops.match_boxes(BOXES, nested, **TURNED).indices, padded)
    assert ops.box_iou(BOXES, nested, **TURNED).to_list()[1] == [[]] * 6
    assert ops.nms([], [], 2, **TURNED).count == 0
    assert ops.nms(flat, valid * 1.0, 12, iou_threshold=1, valid=valid, **TURNED).count == 8


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_huge_box_reads_only_the_samples_on_the_map(back_end):
    with back_end():
        pooled = ops.roi_align(ones(1, 6, 7, 1), [[0, 0, 2**20, 2**20, 33]], 1, **TURNED)
    assert_allclose(pooled * 2.0**40, 7 * 8, rtol=0.1)


class GradientTest(tf.test.TestCase):
    def check(self, function, *inputs):
        theoretical, numerical = tf.test.compute_gradient(function, inputs, delta=1e-6)
        self.assertGreater(np.abs(numerical[0]).max(), 0)
        self.assertAllClose(theoretical, numerical, rtol=1e-6, atol=1e-6)

    def test_overlap(self):
        first, second = BOXES.astype(float)
        for mode in ("iou", "iof", "diou"):
            compare = partial(ops.box_iou, boxes2=second, mode=mode, **TURNED)
            self.check(partial(ops.box_iou, mode=mode, **TURNED), first, second)
            expected = (compare(first + 1e-6) - compare(first - 1e-6)) / 2e-6
            moves = tf.ones_like(first)
            self.assertAllClose(tangent_of(compare, tf.constant(first), moves), expected)

    def test_features(self):
        pool = partial(ops.roi_align, boxes=BOXES, output_size=2, spatial_scale=0.4, **TURNED)
        self.check(pool, FEATURES[:, :3, :4].astype(float))
        self.check(partial(gradient_of_squares, pool), FEATURES[:, :3, :4, :1].astype(float))

    def test_it_is_finite_for_all_finite_boxes(self):
        sizes = [0, 1e-45, 1e-20, 2.0**-40, 1e-10, 1, 2, 90, 1e18, 3e38]
        boxes = tf.constant(
            RNG.choice(sizes, (500, 5)) * RNG.choice([-1, 1, 1], (500, 5)), "float32"
        )
        _, first, second = zip(*hard_pairs.kinds_of_pairs(RNG, 40, **TURNED), strict=True)
        for x in (boxes, tf.concat([*first[:1], *second], 0)):
            for mode in ("iou", "iof", "diou"):
                with tf.GradientTape() as tape:
                    tape.watch(x)
                    overlaps = ops.box_iou(x, x, mode=mode, **TURNED)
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


def test_layers():
    features, boxes = keras.Input((None, None, 3)), keras.Input((None, 5))
    masked = keras.layers.Masking()(boxes)
    outputs = [
        ops.layers.RoIAlign(2, **TURNED)(features, masked),
        ops.layers.BoxIoU(**TURNED)(masked, boxes),
        ops.layers.MultiClassNMS(4, **TURNED)(masked, boxes).boxes,
    ]
    assert [x.shape[-2:] for x in outputs] == [(2, 3), (None, None), (4, 5)]
    model = keras.Model.from_config(keras.Model([features, boxes], outputs).get_config())
    pooled, overlaps, _ = model([FEATURES, BOXES * np.float32([1] * 5 + [0])[:, None]])
    assert_array_equal(pooled[:, :5], ops.roi_align(FEATURES, BOXES[:, :5], 2, **TURNED))
    assert not np.any(pooled[:, 5]) and not np.any(overlaps[:, 5])


FOUR, FIVE = ones(2, 4), ones(2, 5)
NEEDS_UPRIGHT = "box_format must be one of 'xyxy', .* 'rel_center_xywh', got 'rotated_degrees_ccw'"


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
        call(FOUR, **TURNED)
    with pytest.raises(ValueError, match=r"4 numbers .* For 5, box_format is one of 'rotated_rad"):
        call(FIVE)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (partial(ops.roi_pool, MAP, FIVE, 1), NEEDS_UPRIGHT),
        (partial(ops.ps_roi_align, MAP, FIVE, 1), NEEDS_UPRIGHT),
        (partial(ops.layers.PSRoIPool, 1), NEEDS_UPRIGHT),
        (partial(ops.crop_masks, MAP, FIVE[None], [[0, 0]], 1), NEEDS_UPRIGHT),
        (partial(ops.paste_masks, ones(2, 3, 3), FIVE, 1), NEEDS_UPRIGHT),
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
        call(**TURNED)
