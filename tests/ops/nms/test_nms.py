"""What the table of cases does not show of nms and multiclass_nms."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tf_roi_ops as ops
from tests.ops import run_as_raw_ops
from tests.ops.nms.multiclass_cases import tied_case
from tests.ops.nms.reference import METHODS
from tests.support.case import Case, assert_all_equal
from tests.support.inputs import random_boxes
from tests.support.shapes import N, infer
from tests.support.through_tensorflow import run_case
from tf_roi_ops import layers

RNG = np.random.default_rng(0)
BOXES = random_boxes(RNG, (2, 6), (12, 8))
SCORES = RNG.random((2, 6, 3), "f")
VALID = np.arange(6) < [[4], [1]]


def test_static_shapes():
    nms = partial(ops.nms, max_output_size=7)
    assert infer(nms, [N, 4], [N]) == [[7], []]
    assert infer(nms, None, [2, N]) == [[2, 7], [2]]


def test_there_is_no_gradient(backend):
    inputs = boxes, scores = list(map(tf.constant, (BOXES, SCORES)))
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        results = [
            *ops.multiclass_nms(boxes, scores, 3, method="linear")[:2],
            ops.multiclass_nms(boxes, scores, 3, box_format="xywh").boxes,
        ]
    assert tape.gradient(results, inputs) == [None] * 2


@pytest.mark.parametrize("method", METHODS[:2])
def test_brute_force_agrees_exactly_on_many_ties(method):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        options = {
            "max_output_size": int(rng.choice([3, 40, 500])),
            "max_per_class": rng.choice([None, 2, 30]),
            "iou_threshold": rng.choice([0, 1 / 3, 0.5, 1]),
        }
        if seed % 3 == 0:
            options |= {"class_agnostic": True, "max_per_class": None}
        shape = rng.choice([5, 90, 1200]), rng.choice([1, 3])
        case = tied_case(seed, shape, rng.choice([4, 30]), method=method, **options)
        assert_all_equal(run_case(case).outputs, case.expected.outputs)


@pytest.mark.parametrize("method", METHODS)
def test_portable_ops_give_the_same_bits(method):
    case = tied_case(2, (2, 200, 3), 30, max_output_size=300, method=method)
    expected = run_case(case).outputs
    with ops.portable():
        for mode in ("function", "xla"):
            assert_all_equal(run_case(case, mode).outputs, expected)


@pytest.mark.parametrize("for_each_class", [False, True])
def test_boxes_come_back_as_they_were_given(for_each_class, backend):
    given = BOXES[:, :, None] + SCORES[..., None] if for_each_class else BOXES
    found = ops.multiclass_nms(given, SCORES, 20, score_threshold=0.3, box_format="center_xywh")
    corners = keras.utils.bounding_boxes.convert_format(given, "center_xywh", "xyxy")
    assert_all_equal(found[1:], ops.multiclass_nms(corners, SCORES, 20, score_threshold=0.3)[1:])
    rows = given[(np.arange(2)[:, None], found.indices, found.classes)[: given.ndim - 1]]
    assert_array_equal(found.boxes, np.where(found.indices[..., None] >= 0, rows, 0))


@pytest.mark.parametrize("method", METHODS)
def test_padding_is_never_kept_and_suppresses_nothing(method, backend):
    hostile = np.where(VALID[..., None], SCORES, np.inf)
    masked = keras.layers.Masking(-1.0)(np.where(VALID[..., None], BOXES, np.float32(-1)))
    expected = ops.multiclass_nms(BOXES[0, :4], SCORES[0, :4], 20, method=method)
    for found in [
        ops.multiclass_nms(BOXES, hostile, 20, method=method, valid=VALID),
        ops.multiclass_nms(BOXES, hostile, 20, method=method, valid=hostile < np.inf),
        layers.MultiClassNMS(20, method=method)(masked, hostile),
    ]:
        assert_all_equal([x[0] for x in found], expected)


def test_wide_integer_scores_keep_their_order(backend):
    boxes, scores = np.float32([(0, 0, 1, 1), (5, 5, 6, 6)]), [[2**24], [2**24 + 1]]
    for given in (scores, np.array(scores), tf.constant(scores, tf.int32)):
        found = ops.multiclass_nms(boxes, given, 2, box_format="xywh")
        assert_array_equal(found.indices, [1, 0])
        assert found.boxes.dtype == found.scores.dtype == tf.float32


@pytest.mark.slow
@pytest.mark.release
def test_a_sweep_over_thresholds_holds_no_memory(run_python):
    code = """if True:
        import resource, tf_roi_ops
        def sweep(start):
            for k in range(start, start + 1500):
                tf_roi_ops.multiclass_nms([[0, 0, 1, 1]], [[0.5]], 1, score_threshold=k / 9999)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(-sweep(0) + sweep(1500))"""
    assert int(run_python("-c", code).stdout) < 1500  # In KB.


def long_result(dtype, most, threshold):
    rng = np.random.default_rng(0)
    corners, sizes = rng.integers(0, 300, (5000, 2)), rng.choice([0, 4, 5, 6, 7, 90], (5000, 2))
    inputs = {
        "boxes": np.hstack([corners, corners + sizes]).astype(dtype),
        "scores": rng.integers(-50, 50, 5000).astype(np.float32),
        "classes": rng.random(5000) < 0.1,
    }
    options = {"max_output_size": most, "iou_threshold": threshold}
    return Case(dtype, "nms", inputs, options, dtype=dtype)


@pytest.mark.parametrize(
    "case", [long_result("float32", 5000, 0.3), long_result("float64", 1300, 0.05)], ids=str
)
def test_nms_that_keeps_more_boxes_than_a_list_holds(harness, case):
    case.check(run_as_raw_ops(case, harness))


@pytest.mark.parametrize(("origin", "wobble"), [(0, 0), (0, 0.02), (1e5, 0.02), (0, 5)])
def test_hulls_hide_no_overlap_among_thin_diagonal_boxes(origin, wobble):
    """Many only touch their neighbours, and at a threshold of 0 any overlap decides."""
    rng, count, form = np.random.default_rng(0), 4000, {"box_format": "rotated_degrees_cw"}
    across = rng.integers(0, count, (count, 1)) * np.array([1, -1]) * 0.5**0.5
    centres = origin + across + rng.uniform(-50, 50, (count, 1))
    angles = 45 + rng.normal(0, wobble, (count, 1))
    boxes = np.hstack([centres, np.tile([30, 1], (count, 1)), angles], dtype="f")
    overlaps, is_out, expected = ops.box_iou(boxes, boxes, **form).numpy() > 0, np.zeros(count), []
    for box in range(count):
        if not is_out[box]:
            expected.append(box)
            is_out += overlaps[box]
    kept = ops.nms(boxes, -np.arange(count, dtype="f"), count, iou_threshold=0, **form)
    assert 2048 < len(expected) < count  # More than a list holds, so the hierarchy is in use.
    assert_array_equal(kept.indices[: kept.count], expected)
