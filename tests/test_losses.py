import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_roi_ops as ops
from tf_roi_ops.losses import IoULoss

TARGETS = np.float32([[(0, 0, 4, 4), (0, 0, 0, 0), (1, 2, 6, 5)]])
BOXES = np.float32([[(1, 1, 5, 3), (np.nan, 0, 2, 2), (7, 6, 2, 1)]])


@pytest.mark.parametrize("mode", ["iou", "giou", "diou", "ciou"])
def test_padding_is_left_out_and_corners_are_put_in_order(mode):
    each = 1 - ops.box_iou([(1, 1, 5, 3), (2, 1, 7, 6)], TARGETS[0, ::2], mode=mode, paired=True)
    assert_allclose(IoULoss(mode)(TARGETS, BOXES), np.mean(each), 1e-6)
    assert_allclose(IoULoss(mode, reduction=None)(TARGETS, BOXES), [[each[0], 0, each[1]]], 1e-6)
    assert_allclose(IoULoss(mode, reduction="sum")(TARGETS, BOXES, [[2, 9, 0]]), 2 * each[0], 1e-6)


def test_box_format_and_config():
    stored = keras.saving.serialize_keras_object(IoULoss("iou", "xywh", reduction="sum"))
    loss = keras.saving.deserialize_keras_object(stored)
    assert loss([(1, 1, 2, 2)] * 2, [(1, 1, 2, 1), (3, 2, -2, -1)]) == 1


def test_it_works_in_float32_under_mixed_precision():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        loss = IoULoss("iou")([(0, 0, 2049, 2049)], tf.constant([(0, 0, 2048, 2048)], tf.float16))
    finally:
        keras.config.set_dtype_policy("float32")
    assert_allclose(loss, 1 - (2048 / 2049) ** 2, 1e-3)


def test_bad_calls():
    with pytest.raises(ValueError, match="mode must be one of"):
        IoULoss("eiou")
    with pytest.raises(ValueError, match="IoULoss: y_pred must have the shape"):
        IoULoss()(TARGETS, BOXES[:, :1])


def test_inverted_predictions_learn():
    rng = np.random.default_rng(0)
    corners = rng.uniform(0.1, 0.5, (64, 2)).astype("f")
    targets = np.hstack([corners, corners + 0.3])
    for seed in range(6):
        keras.utils.set_random_seed(seed)
        model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(4, "sigmoid")])
        model.compile(keras.optimizers.Adam(0.03), IoULoss(), steps_per_execution=100)
        batches = tf.data.Dataset.from_tensors((corners, targets)).repeat()
        history = model.fit(
            batches, epochs=4, steps_per_epoch=100, shuffle=False, verbose=0
        ).history
        assert history["loss"][-1] < 0.25
