"""The forms in which the RoI ops take boxes, maps and options."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tf_roi_ops as ops
from tests.support.inputs import random_boxes
from tests.support.through_tensorflow import in_mode

RNG = np.random.default_rng(0)
FEATURES = RNG.standard_normal((3, 9, 11, 8)).astype(np.float32)
BOXES = (random_boxes(RNG, (6,), (11, 9)) * 4).round() / 4  # Exact in every format.
COUNTS, INDICES = [4, 0, 2], [0, 0, 0, 0, 2, 2]


def pyramid(features, *args, **kwargs):
    return ops.multilevel_roi_align(
        [features, features * 2], *args, strides=[1, 1.25], canonical_size=64, **kwargs
    )


regions = pytest.mark.parametrize(
    "pool", [ops.roi_align, ops.roi_pool, ops.ps_roi_pool, ops.ps_roi_align, pyramid]
)


@regions
def test_all_ways_to_name_the_image_agree(pool):
    expected = pool(FEATURES, BOXES, 2, batch_indices=INDICES)
    assert_array_equal(pool(FEATURES, BOXES, 2, boxes_per_image=COUNTS), expected)
    assert_array_equal(pool(FEATURES, np.column_stack([INDICES, BOXES]), 2), expected)
    assert_array_equal(pool(FEATURES[:1], BOXES[:4], 2), expected[:4])
    ragged = tf.RaggedTensor.from_row_lengths(BOXES, np.int32(COUNTS))
    assert_array_equal(pool(FEATURES, ragged.to_tensor(), 2)[2, :2], expected[4:])
    for boxes in (ragged, tf.ragged.constant(ragged.to_list())):
        pooled = pool(FEATURES, boxes, 2)
        assert_array_equal(pooled.row_lengths(), COUNTS)
        assert_array_equal(pooled.values, expected)


@regions
def test_channels_first(pool):
    boxes = BOXES.reshape(3, 2, 4)
    pooled = pool(FEATURES.transpose(0, 3, 1, 2), boxes, (2, 1), data_format="channels_first")
    assert_array_equal(np.moveaxis(pooled, 2, -1), pool(FEATURES, boxes, (2, 1)))


@regions
def test_flatten(pool):
    rows = pool(FEATURES, BOXES, 2, boxes_per_image=[2, 2, 2])
    for boxes in (BOXES.reshape(3, 2, 4), tf.RaggedTensor.from_row_lengths(BOXES, [2, 2, 2])):
        assert_array_equal(pool(FEATURES, boxes, 2, flatten=True), rows)


def test_the_relative_unit_box_is_the_whole_map():
    features, whole = FEATURES[:1, :4, :6], {"boxes": [[0, 0, 1, 1]], "box_format": "rel_xyxy"}
    for pool in (
        ops.roi_align,
        ops.roi_pool,
        partial(ops.ps_roi_pool, group_size=1, convention="paddle"),
    ):
        assert_array_equal(pool(features, output_size=(4, 6), **whole), features)


@pytest.mark.parametrize("mode", ["eager", "function", "xla"])
@pytest.mark.parametrize(
    ("sides", "strides"), [([64, 32, 16, 8], [2, 3, 4, 5]), ([8, 16, 32, 64], [4, 8, 16, 32])]
)
def test_strides_that_contradict_the_maps_are_refused(sides, strides, mode, backend, request):
    def pool(maps):
        return ops.multilevel_roi_align(maps, BOXES, 1, strides=strides, sampling_ratio=1)

    if mode != "eager":  # So that only the run can tell.
        pool = in_mode(pool, mode).get_concrete_function([tf.TensorSpec([1, None, None, 1])] * 4)
    fitting = [tf.ones([1, -(-250 // stride), 250 // stride, 1]) for stride in strides]
    assert np.isfinite(pool(fitting)).all()
    maps = [tf.ones([1, side, side, 1]) for side in sides]
    if mode == "xla" and "portable" in request.node.name:
        assert np.isnan(pool(maps)).all()
        return
    error = ValueError if mode == "eager" else tf.errors.InvalidArgumentError
    with pytest.raises(error, match="multilevel_roi_align: strides must fit the maps"):
        pool(maps)


def test_a_model_that_was_stored_with_such_strides_opens_and_can_be_mended(tmp_path):
    inputs = [keras.Input((32, 32, 1)), keras.Input((8, 8, 1)), keras.Input((1, 4))]
    pooled = ops.layers.MultiLevelRoIAlign(1, strides=[4, 5])(inputs)
    keras.Model(inputs, pooled).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    given = [np.ones((1, *x.shape[1:]), np.float32) for x in inputs]
    with pytest.raises(ValueError, match="heights of 32 at stride 4 and 8 at stride 5"):
        model(given)
    model.layers[-1].strides = [4, 16]
    assert model(given).shape == (1, 1, 1, 1, 1)


def test_options_may_be_numpy_values_or_constant_tensors():
    expected = ops.roi_align(FEATURES[:1], BOXES, (2, 3), spatial_scale=0.5, sampling_ratio=2)
    for size in (np.array([2, 3]), tf.TensorShape([2, 3]), tf.constant([2, 3])):
        options = {
            "spatial_scale": np.float32(0.5),
            "sampling_ratio": np.int64(2),
            "aligned": np.True_,
        }
        assert_array_equal(
            ops.roi_align(tf.Variable(FEATURES[:1]), BOXES, size, **options), expected
        )


def test_ragged_boxes_need_four_coordinates_each():
    with pytest.raises(tf.errors.InvalidArgumentError, match="must have 4 coordinates"):
        ops.roi_align(FEATURES[:1], tf.ragged.constant([[[0, 0, 1], [1, 2, 3, 4, 5]]]), 2)
