"""`match_task_aligned` against its reference, on every form of input."""

import contextlib
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests.ops.matching.task_aligned import assert_sound, random_call, reference
from tests.support.rotated import CW
from tests.support.through_tensorflow import in_mode
from tf_roi_ops import layers, match_task_aligned

OPTIONS = {
    "yolo": {"min_size": 8},
    "tood": {"top_k": 13, "alpha": 1, "mode": "iou"},
    "odd": {"top_k": 100, "alpha": 0, "beta": 2.5, "mode": "giou"},
    "rotated": {"top_k": 3, "beta": 3, "min_size": 6, **CW},
}
CALL = random_call(np.random.default_rng(0))


def assert_same(found, expected):
    assert_array_equal(found[0], expected[0], strict=isinstance(expected[0], np.ndarray))
    assert_allclose(found[1], expected[1], 1e-3, 1e-6)


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize(
    ("mode", "on_portable_ops"), [("eager", False), ("xla", False), ("function", True)]
)
def test_random_calls_equal_the_reference(name, mode, on_portable_ops):
    options, rng = OPTIONS[name], np.random.default_rng(1)
    match, matched = in_mode(partial(match_task_aligned, **options), mode), 0
    for _ in range(3 if name == "rotated" else 12):
        call = random_call(rng, is_rotated=name == "rotated")
        with ops.portable() if on_portable_ops else contextlib.nullcontext():
            found = match(*map(tf.constant, call))
        assert_same(found, reference(*call, **options))
        matched += np.count_nonzero(found.weights)
    assert matched > 100


def test_random_sizes_in_one_graph():
    rng = np.random.default_rng(2)
    specs = [tf.TensorSpec([None] * x.ndim, x.dtype) for x in CALL]
    match = tf.function(match_task_aligned).get_concrete_function(*specs)
    for images, side, targets in rng.integers(1, [4, 8, 30], (60, 3)):
        call = random_call(rng, images, side, targets)
        assert_same(match(*map(tf.constant, call)), reference(*call))


@pytest.mark.parametrize("name", OPTIONS)
def test_hostile_coordinates_give_real_targets_and_weights_from_0_to_1(name):
    rng, hostile = np.random.default_rng(3), [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-40, 0]
    match = in_mode(partial(match_task_aligned, **OPTIONS[name]), "function")
    for _ in range(100):
        boxes, scores, points, targets, classes = random_call(rng, is_rotated=name == "rotated")
        for x in (boxes, points, targets):
            is_spoilt = rng.random(x.shape) < rng.choice([0.02, 0.3])
            x[is_spoilt] = rng.choice(hostile, is_spoilt.sum())
        assert_sound(match(boxes, scores, points, targets, classes), classes)


def test_a_point_on_an_edge_is_outside_unless_the_target_is_widened():
    call = [[[0, 0, 4, 4]]], [[[1.0]]], [[4, 2]], [[[0, 0, 4, 4]]], [[0]]
    assert_same(match_task_aligned(*call), ([[-1]], [[0]]))
    assert_same(match_task_aligned(*call, min_size=5), ([[0]], [[1]]))


def test_other_formats_and_types():
    boxes, scores, points, targets, classes = CALL
    swapped = [np.float64(x[..., [1, 0, 3, 2]]) for x in (boxes, targets)]
    found = match_task_aligned(
        swapped[0], scores, points, swapped[1], np.float32(classes), box_format="yxyx"
    )
    assert found.weights.dtype == tf.float64
    assert_same(found, reference(*CALL))
    half = np.float16(scores)
    assert_same(match_task_aligned(boxes, half, *CALL[2:]), reference(boxes, half, *CALL[2:]))


def test_ragged_targets_and_keras_masks_are_padding():
    *anchors, targets, classes = CALL
    is_real = np.arange(19) < [[5], [12]]
    expected = reference(*anchors, targets, np.where(is_real, classes, -1))
    ragged = [tf.ragged.boolean_mask(x, is_real) for x in (targets, classes)]
    assert_same(match_task_aligned(*anchors, *ragged), expected)
    with pytest.raises(TypeError, match="classes must be ragged"):
        match_task_aligned(*anchors, ragged[0], classes)
    masked = tf.constant(targets)
    masked._keras_mask = tf.constant(is_real)
    found = layers.MatchTaskAligned()(*anchors, masked, classes)
    assert_same(found, expected)
    assert np.all(found.indices._keras_mask)


def test_a_keras_mask_leaves_anchors_out():
    boxes = keras.layers.Masking(7.0)(np.float32([[[7, 7, 7, 7], [0, 0, 4, 4]]]))
    rest = (
        np.ones((1, 2, 1)),
        np.float32([[2, 2]] * 2),
        np.float32([[[0, 0, 4, 4]]]),
        np.int32([[0]]),
    )
    assert_array_equal(layers.MatchTaskAligned(beta=0)(boxes, *rest).indices, [[-1, 0]])


@pytest.mark.parametrize(
    ("place", "wrong", "message"),
    [(1, lambda x: x * 8 - 4, "sigmoid"), (4, lambda x: x + 1, "classes must be less")],
)
def test_wrong_values_cannot_pass_for_right(place, wrong, message):
    call = [tf.constant(wrong(x) if k == place else x) for k, x in enumerate(CALL)]
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        match_task_aligned(*call)
    assert np.isnan(in_mode(match_task_aligned, "xla")(*call).weights).all()


def test_bad_calls():
    with pytest.raises(ValueError, match=r"points must have shape \[A, 2\] with A = 81"):
        match_task_aligned(*CALL[:2], CALL[2][1:], *CALL[3:])
    with pytest.raises(ValueError, match="match_task_aligned: top_k must be"):
        layers.MatchTaskAligned(top_k=0)
    with pytest.raises(ValueError, match="match_task_aligned: mode must be 'iou', 'iof' or 'diou'"):
        layers.MatchTaskAligned(mode="ciou", **CW)
