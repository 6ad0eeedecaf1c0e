"""Padded batches: `valid`, Keras masks and ragged ground truth."""

import contextlib
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests.fuzz.generator import HOSTILE_REALS
from tests.support.case import assert_all_equal
from tests.support.inputs import random_boxes
from tests.support.through_tensorflow import in_mode
from tf_roi_ops import layers

RNG = np.random.default_rng(0)
FEATURES = tf.constant(RNG.standard_normal((2, 9, 11, 4)), tf.float32)
BOXES = np.float32(
    [[(1, 1, 6, 5), (-1, -1, -1, -1), (2, 0, 9, 8)], [(-1,) * 4, (0, 3, 4, 7), (-1,) * 4]]
)
VALID = BOXES[..., 0] >= 0
POOLS = [
    partial(ops.roi_align, sampling_ratio=1),
    ops.roi_pool,
    ops.ps_roi_pool,
    partial(ops.ps_roi_align, mode="max", sampling_ratio=1),
    lambda x, *args, **named: ops.multilevel_roi_align([x], *args, strides=[1], **named),
]


def head(features, boxes, scores, classes, valid, targets):
    with tf.GradientTape() as tape:
        tape.watch([features, boxes])
        pooled = [pool(features, boxes, 2, valid=valid) for pool in POOLS]
        matches = ops.match_boxes(
            boxes, targets, keep_best=True, positive_threshold=0.2, valid=valid
        )
        loss = ops.losses.IoULoss()(ops.take(targets, matches.indices), boxes)
        loss += tf.add_n([tf.reduce_sum(tf.sin(x)) for x in pooled])
    kept = ops.nms(boxes, scores, 4, iou_threshold=0.1, classes=classes, valid=valid).indices
    of_features, of_boxes = tape.gradient(loss, [features, boxes])
    return (
        [*pooled, of_boxes, matches.iou],
        matches.indices,
        [loss, of_features, ops.take(boxes, kept)],
    )


@pytest.mark.parametrize("mode", ["eager", "xla", "portable"])
def test_padded_rows_change_nothing_whatever_they_hold(mode):
    run = in_mode(head, "xla" if mode == "xla" else "eager")
    for seed in range(3 if mode == "portable" else 25):
        rng = np.random.default_rng(seed)
        real = [
            random_boxes(rng, (2, 5), (11, 9)),
            rng.random((2, 5), "f"),
            np.float32(rng.integers(0, 2, (2, 5))),
        ]
        targets = real[0][:, :3] + 0.3
        valid = np.stack([rng.permutation(9) < 5 for _ in range(2)])
        padded = [
            rng.choice([*HOSTILE_REALS, np.nan, 3, 5], (2, 9, *x.shape[2:])).astype("f")
            for x in real
        ]
        for some, all_rows in zip(real, padded, strict=True):
            all_rows[valid] = some.reshape(10, *some.shape[2:])
        more_targets = np.concatenate([targets, rng.choice([0, np.nan], (2, 2, 4)).astype("f")], 1)
        with ops.portable() if mode == "portable" else contextlib.nullcontext():
            rows, indices, totals = run(FEATURES, *map(tf.constant, [*padded, valid, more_targets]))
            expected = head(FEATURES, *map(tf.constant, real), None, targets)
        for actual, wanted in zip(rows, expected[0], strict=True):
            assert_allclose(np.reshape(actual[valid], wanted.shape), wanted, atol=1e-5)
            assert not np.any(actual[~valid])
        assert_array_equal(indices[valid], np.ravel(expected[1]))
        assert_array_equal(indices[~valid], -2)
        for actual, wanted in zip(totals, expected[2], strict=True):
            assert np.isfinite(actual).all()
            assert_allclose(actual, wanted, atol=1e-4)


@pytest.mark.parametrize("targets", [np.zeros((2, 0, 4), "f"), BOXES])
def test_a_batch_that_is_all_padding_has_a_loss_of_zero(targets):
    nan = tf.fill([2, 3], np.nan)
    _, _, totals = head(FEATURES, tf.fill([2, 3, 4], np.nan), nan, nan, VALID & False, targets)
    assert not any(map(np.any, totals))


def test_valid_beside_every_form_of_boxes():
    expected = ops.roi_align(FEATURES, BOXES, 2, valid=VALID, flatten=True)
    assert_array_equal(np.any(expected, (1, 2, 3)), VALID.ravel())
    flat, valid = BOXES.reshape(6, 4), VALID.ravel()
    indices = np.where(valid, [0, 0, 0, 1, 1, 1], np.nan)
    ragged = partial(tf.RaggedTensor.from_row_lengths, row_lengths=[3, 3])
    for boxes, named in [
        (flat, {"batch_indices": indices}),
        (flat, {"batch_indices": np.nan_to_num(indices, nan=99).astype(int)}),
        (flat, {"boxes_per_image": [3, 3]}),
        (np.column_stack([indices, flat]), {}),
        (ragged(flat), {"valid": ragged(valid), "flatten": True}),
    ]:
        assert_array_equal(ops.roi_align(FEATURES, boxes, 2, **{"valid": valid} | named), expected)


def test_a_wrong_shape_of_valid_that_a_graph_learns_as_it_runs():
    specs = tf.TensorSpec([None, 4]), tf.TensorSpec([None], tf.bool)
    match = tf.function(lambda x, valid: ops.match_boxes(x, x, valid=valid), input_signature=specs)
    with pytest.raises(tf.errors.InvalidArgumentError, match="valid must have shape"):
        match(BOXES[0], [True])


@pytest.mark.parametrize("flatten", [False, True])
@pytest.mark.parametrize("size", [1, 2])
def test_a_keras_mask_keeps_padding_out_of_the_loss(size, flatten, tmp_path):
    features, boxes = keras.Input(FEATURES.shape[1:]), keras.Input((3, 4))
    pooled = layers.RoIAlign(size, flatten=flatten)([features, keras.layers.Masking(-1.0)(boxes)])
    keras.Model([features, boxes], pooled).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    predicted = model([FEATURES.numpy(), BOXES])
    expected = np.mean((ops.roi_align(FEATURES, BOXES, size)[VALID] - 5) ** 2)
    loss = keras.losses.MeanSquaredError()(tf.fill(predicted.shape, 5.0), predicted)
    assert_allclose(loss, expected, 1e-5)
    if not flatten:
        model.compile(loss="mse", jit_compile=True)
        assert_allclose(
            model.evaluate([FEATURES.numpy(), BOXES], np.full(predicted.shape, 5), verbose=0),
            expected,
            1e-5,
        )


def test_box_layers_take_a_keras_mask_and_pass_it_on():
    masked = tf.constant(np.where(VALID[..., None], BOXES, BOXES[0, 0]))
    masked._keras_mask = tf.constant(VALID)
    matches = layers.MatchBoxes()(masked, BOXES[0, :1])
    assert_array_equal(matches.indices, [[0, -2, -1], [-2, -1, -2]])
    assert_array_equal(layers.MatchBoxes()(BOXES[0, :1], masked).indices, [[0], [-1]])
    assert_array_equal(
        layers.NMS(2)(masked, np.float32([[1, 9, 2]] * 2)).indices, [[2, 0], [1, -1]]
    )
    assert_array_equal(layers.NMS(2)(masked, tf.ones([2, 3]), valid=~VALID).count, [0, 0])
    overlaps = layers.BoxIoU(mode="giou")(masked, masked)
    assert_array_equal(overlaps != 0, VALID[:, :, None] & VALID[:, None])
    for result in (*matches, overlaps, layers.BoxIoU(paired=True)(BOXES, masked)):
        assert_array_equal(result._keras_mask, VALID)
    masked._keras_mask = tf.constant(VALID[0])
    with pytest.raises(ValueError, match=r"Keras mask of boxes must have shape \[B, N\]"):
        layers.RoIAlign(1)(FEATURES, masked)


def test_take_heeds_keras_masks_and_passes_them_on():
    boxes = keras.layers.Masking(-1)(np.float32([[(0, 0, 4, 4), (-1,) * 4, (5, 5, 9, 9)]]))
    taken = layers.Take(fill=7)(boxes, np.array([[2, 1, -1, 0]]))
    assert_array_equal(taken[..., 0], [[5, 7, 7, 0]])
    assert_array_equal(taken._keras_mask, [[True, False, False, True]])

    # The background's -1 is no padding, whichever list has the mask.
    plain = np.float32([[(5, 5, 9, 9), (0, 0, 1, 1), (20, 20, 30, 30)]])
    labels = layers.Take()(np.array([[3, 4, 5]]), layers.MatchBoxes()(boxes, plain).indices)
    assert_array_equal([labels, labels._keras_mask], [[[0, 0, 3]], [[True, False, True]]])
    targets = layers.Take()(boxes, layers.MatchBoxes()(plain, boxes).indices)
    assert_array_equal(targets._keras_mask, [[True] * 3])


def test_suppression_heeds_a_keras_mask_on_the_scores():
    boxes = np.float32([[(0, 0, 4, 4), (0, 0, 4, 4), (5, 5, 9, 9)]])
    scores = keras.layers.Masking(9)(np.float32([[[1], [9], [2]]]))
    found = layers.MultiClassNMS(3)(boxes, scores)
    assert_array_equal(found.indices, [[2, 0, -1]])
    assert_array_equal(found.boxes._keras_mask, [[True, True, False]])
    one_class = scores[..., 0]
    one_class._keras_mask = scores._keras_mask
    kept = layers.NMS(3)(boxes, one_class, valid=np.array([[True, True, False]])).indices
    assert_array_equal([kept, kept._keras_mask], [[[0, -1, -1]], [[True, False, False]]])


def test_layers_take_one_list():
    values, mask = layers.MaxPoolWithMask(2)(FEATURES)
    pyramid = layers.MultiLevelRoIAlign(2, strides=[1, 2])
    for layer, inputs in [
        (layers.RoIPool(2), [FEATURES, BOXES]),
        (pyramid, [[FEATURES, values], BOXES]),
        (layers.BoxIoU(), [BOXES, BOXES]),
        (layers.NMS(2), [BOXES, BOXES[..., 0]]),
        (layers.Take(), [BOXES, np.int32([[0], [-1]])]),
        (layers.MaxUnpool(), [values, mask, FEATURES]),
    ]:
        tf.nest.map_structure(assert_array_equal, layer(inputs), layer(*inputs))
    assert_array_equal(pyramid([FEATURES, values, BOXES]), pyramid([FEATURES, values], BOXES))


@pytest.mark.parametrize("mode", ["eager", "function", "xla"])
def test_ragged_ground_truth_is_as_with_zero_padding(mode):
    boxes = tf.constant(random_boxes(RNG, (3, 5), 9))
    targets = tf.RaggedTensor.from_tensor(boxes[:, :2] + 0.3, lengths=[2, 0, 1])
    some = tf.RaggedTensor.from_tensor(boxes, lengths=[1, 2, 3])

    def compare(boxes, some, targets):
        with tf.GradientTape() as tape:
            tape.watch(targets.values)
            overlaps = [ops.box_iou(x, targets, mode="giou") for x in (boxes, boxes[0], some)]
            total = tf.reduce_sum(overlaps[0].flat_values)
        matches = ops.match_boxes(boxes, targets, keep_best=True)
        return (
            matches,
            ops.take(targets, matches.indices),
            overlaps,
            tape.gradient(total, targets.values),
        )

    matches, taken, overlaps, gradient = in_mode(compare, mode)(boxes, some, targets)
    padded = targets.to_tensor()
    assert_array_equal(matches, ops.match_boxes(boxes, padded, keep_best=True))
    assert_array_equal(taken, ops.take(padded, matches.indices))
    for image, own in enumerate(targets):
        for actual, first in zip(overlaps, (boxes[image], boxes[0], some[image]), strict=True):
            assert actual[image].to_list() == ops.box_iou(first, own, mode="giou").numpy().tolist()
    with tf.GradientTape() as tape:
        tape.watch(padded)
        dense = ops.box_iou(boxes, padded, mode="giou")
    assert_allclose(gradient, tape.gradient(dense, padded)[tf.sequence_mask([2, 0, 1])], atol=1e-5)


@pytest.mark.parametrize("mode", ["eager", "xla"])
@pytest.mark.parametrize("byte", [2, 255])
def test_any_byte_but_zero_is_true(byte, mode, backend):
    def bools(*values):
        return tf.constant((np.array(values, np.uint8) * byte).view(bool))

    boxes = np.float32([(0, 0, 2, 2), (5, 5, 6, 6)])

    def step(masks, valid):
        return [
            ops.paste_masks(masks, boxes[0], 2, threshold=None),
            ops.nms(boxes, [1.0, 2.0], 2, valid=valid, classes=[0.0, 1.0]).indices,
            ops.multiclass_nms(boxes, [[1.0], [2.0]], 2, valid=valid).indices,
            ops.match_boxes(boxes, boxes, valid=valid).indices,
            ops.roi_align(tf.ones([1, 8, 8, 1]), boxes, 1, valid=valid)[:, 0, 0, 0],
        ]

    results = in_mode(step, mode)(bools([1, 0], [1, 1]), bools(1, 0))
    assert_all_equal(results, [[[1, 0], [1, 1]], [0, -1], [0, -1], [0, -2], [1, 0]])
