"""What the functions and layers add to the ops that suppress boxes, and crop and paste masks."""

import contextlib

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests.cases.inputs import random_boxes
from tests.families.multiclass_nms import METHODS, tied_case
from tests.through_tensorflow import in_mode, run_case
from tf_roi_ops import layers

RNG = np.random.default_rng(0)
BOXES = random_boxes(RNG, (2, 6), (12, 8))
SCORES, MASKS = RNG.random((2, 6, 3), "f"), RNG.random((2, 6, 8, 12), "f")
INDICES = RNG.integers(-2, 6, (2, 6))
VALID = np.arange(6) < [[4], [1]]


@pytest.fixture(params=["compiled", "stock"])
def backend(request):
    with ops.portable() if request.param == "stock" else contextlib.nullcontext():
        yield


def assert_all_equal(actual, expected):
    for first, second in zip(actual, expected, strict=True):
        assert_array_equal(first, second)


@pytest.mark.parametrize("method", METHODS[:2])
def test_brute_force_agrees_exactly_on_many_ties(method):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        options = {
            "max_output_size": int(rng.choice([3, 40, 500])),
            "max_per_class": rng.choice([None, 2, 30]),
            "iou_threshold": rng.choice([0, 1 / 3, 0.5, 1]),
        }
        shape = rng.choice([5, 90, 1200]), rng.choice([1, 3])
        case = tied_case(seed, shape, rng.choice([4, 30]), method=method, **options)
        assert_all_equal(run_case(case).outputs, case.expected.outputs)


@pytest.mark.parametrize("method", METHODS)
def test_stock_ops_give_the_same_bits(method):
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


def test_mask_layers_take_a_keras_mask(backend):
    masked = keras.layers.Masking(-1.0)(np.where(VALID[..., None], BOXES, np.float32(-1)))
    for actual, expected in [
        (layers.CropMasks(3)(MASKS, masked, INDICES), ops.crop_masks(MASKS, BOXES, INDICES, 3)),
        (layers.PasteMasks(9)([MASKS, masked]), ops.paste_masks(MASKS, BOXES, 9)),
    ]:
        assert_array_equal(actual, np.where(VALID[..., None, None], expected, 0))
        assert_array_equal(actual._keras_mask[..., 0], VALID)


def test_relative_boxes_span_the_image(backend):
    whole = np.tile(np.float32([0, 0, 1, 1]), (2, 6, 1))
    indices, relative = np.tile(np.arange(6), (2, 1)), {"box_format": "rel_xywh"}
    assert_allclose(ops.crop_masks(MASKS, whole, indices, (8, 12), **relative), MASKS, atol=1e-5)
    pasted = ops.paste_masks(MASKS, whole, (8, 12), threshold=None, **relative)
    assert_allclose(pasted, MASKS, atol=1e-5)


@pytest.mark.parametrize("mode", ["function", "xla"])
def test_the_image_size_may_be_a_tensor(mode, backend):
    paste = in_mode(lambda *xs: ops.paste_masks(*xs[:2], tf.shape(xs[2])[2:]), mode)
    specs = [tf.TensorSpec([None] * rank) for rank in (4, 3, 4)]
    pasted = paste.get_concrete_function(*specs)(*map(tf.constant, (MASKS.round(), BOXES, MASKS)))
    assert_array_equal(pasted, ops.paste_masks(MASKS > 0.5, BOXES, (8, 12)))


def test_there_is_no_gradient(backend):
    inputs = boxes, scores, masks = list(map(tf.constant, (BOXES, SCORES, MASKS)))
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        results = [
            *ops.multiclass_nms(boxes, scores, 3, method="linear")[:2],
            ops.multiclass_nms(boxes, scores, 3, box_format="xywh").boxes,
            ops.crop_masks(masks, boxes, INDICES, 2),
            ops.paste_masks(masks, boxes, 4, threshold=None),
        ]
    assert tape.gradient(results, inputs) == [None] * 3


@pytest.mark.slow
def test_pasting_holds_nothing_beside_its_result(run_python):
    script = """if True:
        import resource
        import tensorflow as tf, tf_roi_ops
        masks, boxes = tf.ones([10, 28, 28]), [[0, 0, 8000, 4000]] * 10
        tf_roi_ops.paste_masks(masks, boxes, 9)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        pasted = tf_roi_ops.paste_masks(masks, boxes, (4000, 8000))
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
        assert pasted[9, 3999, 4000]
    """
    assert int(run_python("-c", script).stdout) < 320_000 + 5000  # Kilobytes.


def test_wide_integer_scores_keep_their_order(backend):
    boxes, scores = np.float32([(0, 0, 1, 1), (5, 5, 6, 6)]), [[2**24], [2**24 + 1]]
    for given in (scores, np.array(scores), tf.constant(scores, tf.int32)):
        found = ops.multiclass_nms(boxes, given, 2, box_format="xywh")
        assert_array_equal(found.indices, [1, 0])
        assert found.boxes.dtype == found.scores.dtype == tf.float32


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


@pytest.mark.slow
def test_a_sweep_over_thresholds_holds_no_memory(run_python):
    code = """if True:
        import resource, tf_roi_ops
        def sweep(start):
            for k in range(start, start + 1500):
                tf_roi_ops.multiclass_nms([[0, 0, 1, 1]], [[0.5]], 1, score_threshold=k / 9999)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(-sweep(0) + sweep(1500))"""
    assert int(run_python("-c", code).stdout) < 1500  # In KB.
