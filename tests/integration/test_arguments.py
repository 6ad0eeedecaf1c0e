"""The forms in which boxes, maps and options may be given."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests.contexts.calls import CALLS
from tests.support.inputs import random_boxes

RNG = np.random.default_rng(0)
FEATURES = RNG.standard_normal((3, 9, 11, 8)).astype(np.float32)
BOXES = (random_boxes(RNG, (6,), (11, 9)) * 4).round() / 4  # Exact in every format.
COUNTS, INDICES = [4, 0, 2], [0, 0, 0, 0, 2, 2]


def converted(boxes, box_format):
    near, size = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    return {
        "yxyx": boxes[:, [1, 0, 3, 2]],
        "center_yxhw": np.hstack([near + size / 2, size])[:, [1, 0, 3, 2]],
        "xywh": np.hstack([near, size]),
        "center_xywh": np.hstack([near + size / 2, size]),
    }[box_format]


def test_channels_first_max_pool_and_unpool():
    first = {"data_format": "channels_first"}
    expected = ops.max_pool_with_mask(FEATURES, 2, padding="SAME")
    pooled = ops.max_pool_with_mask(FEATURES.transpose(0, 3, 1, 2), 2, padding="same", **first)
    assert_array_equal(np.moveaxis(pooled, 2, -1), expected)
    unpooled = ops.max_unpool(*pooled, (9, 11), **first)
    assert_array_equal(np.moveaxis(unpooled, 1, -1), ops.max_unpool(*expected, (9, 11)))


@pytest.mark.parametrize("box_format", ["yxyx", "xywh", "center_xywh", "center_yxhw"])
def test_box_formats(box_format):
    for call in [
        lambda boxes, **options: ops.roi_align(FEATURES[:1], boxes, (2, 3), **options),
        lambda boxes, **options: ops.box_iou(boxes, boxes[:3], mode="ciou", **options),
        lambda boxes, **options: ops.match_boxes(boxes, boxes[:3], **options).iou,
        lambda boxes, **options: ops.nms(boxes, range(6), 6, iou_threshold=0, **options).indices,
    ]:
        assert_array_equal(call(converted(BOXES, box_format), box_format=box_format), call(BOXES))


@pytest.mark.parametrize("layout", ["xyxy", "yxyx", "xywh", "center_xywh"])
def test_relative_box_formats(layout):
    relative, rel = BOXES / 8, {"box_format": f"rel_{layout}"}
    given = relative if layout == "xyxy" else converted(relative, layout)
    for stride, pool in [(1, ops.roi_align), (4, partial(ops.multilevel_roi_align, strides=[4]))]:
        maps = FEATURES[:1, :8, :4] if stride == 1 else [FEATURES[:1, :8, :4]]
        assert_array_equal(
            pool(maps, given, 2, **rel), pool(maps, relative * stride * [4, 8, 4, 8], 2)
        )
    assert_array_equal(ops.box_iou(given, given, **rel), ops.box_iou(BOXES, BOXES))


def test_empty_lists():
    assert ops.nms([], [], 2, classes=[]).indices.numpy().tolist() == [-1, -1]
    assert ops.nms([[], []], [[], []], 1).count.numpy().tolist() == [0, 0]
    assert ops.roi_align(FEATURES, [], 2, batch_indices=[]).shape == (0, 2, 2, 8)
    assert ops.box_iou([], BOXES).shape == (0, 6)
    assert ops.match_boxes(BOXES[:1], []).indices == [-1]


def test_whole_numbers_may_be_floats():
    same, scores = np.tile([0, 0, 2, 2], (3, 1)), [3, 2, 1]
    assert_array_equal(ops.nms(same, scores, 3, classes=[1.0, 1.0, 2.0]).indices, [0, 2, -1])
    for named in ({"batch_indices": np.float32(INDICES)}, {"boxes_per_image": np.float16(COUNTS)}):
        pooled = ops.roi_pool(FEATURES, BOXES, 2, **named)
        assert_array_equal(pooled, ops.roi_pool(FEATURES, BOXES, 2, batch_indices=INDICES))

    def keep(classes):
        return ops.nms(same, scores, 3, classes=classes).indices

    with (
        tf.device("/CPU:0"),
        pytest.raises(tf.errors.InvalidArgumentError, match="classes must hold whole"),
    ):
        keep([0.5, 1, 2])
    assert_array_equal(
        tf.function(keep, jit_compile=True)(tf.constant([0.5, 1, 2])), [-(2**31)] * 3
    )


@pytest.mark.parametrize("xla", [False, True])
def test_thresholds_that_are_known_only_at_run_time(xla):
    boxes, floor = [[0, 0, 10, 10], [0, 0, 10, 4]], tf.Variable(0.0)

    @tf.function(jit_compile=xla)
    def count(threshold):
        return ops.nms(boxes, [2, 1], 2, iou_threshold=threshold, score_threshold=floor).count

    assert [count(tf.constant(x)) for x in (0.3, 0.4)] == [1, 2]
    floor.assign(1)
    assert count(tf.constant(0.4)) == 1
    assert count.experimental_get_tracing_count() == 1
    with pytest.raises(ValueError, match=r"nms: iou_threshold must have shape \[\], got \[1\]"):
        count(tf.constant([0.5]))
    with (
        tf.device("/CPU:0"),
        pytest.raises(tf.errors.InvalidArgumentError, match="from 0 to 1, got 2"),
    ):
        ops.nms(boxes, [2, 1], 2, iou_threshold=tf.constant(2.0))


def test_a_keras_tensor_is_pointed_to_the_layers():
    with pytest.raises(
        TypeError, match=r"boxes1 must hold values, got a KerasTensor.*tf_roi_ops\.layers"
    ):
        ops.box_iou(keras.Input((4,)), BOXES)


@pytest.mark.parametrize("call", [call for call in CALLS if call.name.islower()], ids=str)
def test_the_advice_for_a_keras_tensor_works(call):
    inputs = call.inputs()
    symbols = tf.nest.map_structure(lambda x: keras.Input(x.shape[1:], dtype=x.dtype.name), inputs)
    with pytest.raises(TypeError, match="got a KerasTensor") as raised:
        call.make()(symbols[0], *inputs[1:])
    has_layer = call.name.replace("_", "") in map(str.lower, ops.layers.__all__)
    assert ("tf_roi_ops.layers" in str(raised.value)) == has_layer
    if not has_layer:
        assert 'keras.layers.Lambda(..., dtype="float32")' in str(raised.value)
        wrapped = keras.layers.Lambda(lambda x: call.make()(x), dtype="float32")
        model = keras.Model(symbols[0], wrapped(symbols[0]))
        assert_array_equal(model(inputs[0]), call.make()(*inputs))


POSITIONS = {"boxes", "targets", "rotated", "corners", "grid", "points"}


@pytest.mark.parametrize(
    "call", [x for x in CALLS if POSITIONS & {*x.input_names} and x.name.lower() != "take"], ids=str
)
def test_coordinates_in_half_precision_are_warned_of(call):
    inputs = [
        tf.cast(x, tf.bfloat16) if name in POSITIONS else x
        for name, x in zip(call.input_names, call.inputs(), strict=True)
    ]
    with pytest.warns(UserWarning, match="rounded to half precision.*autocast=False"):
        call.make()(*inputs)


def test_python_floats_are_not_rounded_where_they_only_decide_an_order():
    assert ops.nms([[0, 0, 2, 2]] * 2, [1.0, 1 + 1e-12], 1).indices == [1]
    assert_array_equal(ops.linear_assignment([[1 + 1e-12], [1.0]]).queries, [1])


@pytest.mark.filterwarnings("ignore:.*half precision")
def test_boxes_of_any_type_are_worked_on_in_full_precision():
    for dtype in (tf.float16, tf.int16, tf.int64, tf.float64):
        first, second = (tf.cast([box], dtype) for box in [(0, 0, 300, 300), (10, 10, 310, 310)])
        iou = ops.box_iou(first, second)
        assert iou.dtype == (tf.float64 if dtype == tf.float64 else tf.float32)
        assert_allclose(iou, 0.877, atol=5e-4)
        assert_array_equal(
            ops.roi_align(FEATURES[:1], second, 2, spatial_scale=0.03),
            ops.roi_align(FEATURES[:1], [[10, 10, 310, 310]], 2, spatial_scale=0.03),
        )


def test_python_numbers_beside_float64_are_not_rounded():
    ramp = np.arange(9.0).reshape(1, 1, 9, 1)
    pooled = ops.roi_align(ramp, [[10.1, 0, 50.3, 10]], 1, spatial_scale=0.1)
    assert_allclose(pooled, 2.52, rtol=1e-14)
    assert_allclose(ops.box_iou(np.array([[0.0, 0, 1, 1]]), [[0, 0, 1, 0.1]]), 0.1, rtol=1e-14)


def test_paired_ragged_iou():
    ragged = tf.RaggedTensor.from_row_lengths(BOXES, COUNTS)
    overlaps = ops.box_iou(ragged, ragged + 0.5, paired=True)
    assert_array_equal(overlaps.values, ops.box_iou(BOXES, BOXES + 0.5, paired=True))
    with pytest.raises(tf.errors.InvalidArgumentError, match="rows of equal lengths"):
        ops.box_iou(ragged, tf.RaggedTensor.from_row_lengths(BOXES, [2, 2, 2]), paired=True)


def test_name_is_a_scope():
    graph = (
        tf.function(lambda: ops.roi_align(FEATURES[:1], BOXES, 2, name="head"))
        .get_concrete_function()
        .graph
    )
    names = [op.name for op in graph.get_operations() if op.type == "RoiOps>RoiAlign"]
    assert [name.split("/")[0] for name in names] == ["head"]
