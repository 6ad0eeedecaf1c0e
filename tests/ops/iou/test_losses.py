import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_roi_ops as ops
from tf_roi_ops.losses import IoULoss

TARGETS = np.float32([[(0, 0, 4, 4), (0, 0, 0, 0), (1, 2, 6, 5)]])
BOXES = np.float32([[(1, 1, 5, 3), (np.nan, 0, 2, 2), (2, 1, 7, 6)]])


@pytest.mark.parametrize("mode", ["iou", "giou", "diou", "ciou"])
def test_padding_is_left_out(mode):
    each = 1 - ops.box_iou([(1, 1, 5, 3), (2, 1, 7, 6)], TARGETS[0, ::2], mode=mode, paired=True)
    assert_allclose(IoULoss(mode)(TARGETS, BOXES), np.mean(each), 1e-6)
    assert_allclose(IoULoss(mode, reduction=None)(TARGETS, BOXES), [[each[0], 0, each[1]]], 1e-6)
    assert_allclose(IoULoss(mode, reduction="sum")(TARGETS, BOXES, [[2, 9, 0]]), 2 * each[0], 1e-6)


def test_box_format_and_config():
    stored = keras.saving.serialize_keras_object(IoULoss("iou", "xywh", reduction="sum"))
    loss = keras.saving.deserialize_keras_object(stored)
    assert loss([(1, 1, 2, 2)] * 2, [(1, 1, 2, 1), (1, 2, 2, 1)]) == 1


def test_it_works_in_float32_under_mixed_precision():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        boxes = tf.constant([(0, 0, 2048, 2048)], tf.float16)
        with pytest.warns(UserWarning, match="IoULoss: .* y_pred were rounded to half precision"):
            loss = IoULoss("iou")([(0, 0, 2049, 2049)], boxes)
    finally:
        keras.config.set_dtype_policy("float32")
    assert_allclose(loss, 1 - (2048 / 2049) ** 2, 1e-3)


def test_bad_calls():
    with pytest.raises(ValueError, match="IoULoss: mode must be one of"):
        IoULoss("eiou")
    with pytest.raises(ValueError, match="IoULoss: y_pred must have the shape"):
        IoULoss()(TARGETS, BOXES[:, :1])


@pytest.mark.parametrize("mode", ["iou", "giou", "diou", "ciou"])
def test_an_empty_prediction_costs_more_than_any_other_and_has_a_slope(mode):
    empty = [(50, 40, 10, 10), (50, 10, 10, 40), (20, 20, 20, 20), (10, 10, 50, 10)]
    boxes = tf.constant([*empty, (1e6, 1e6, 1e6 + 1, 2e6), (-2e6, -1e6, -1e6, 1 - 1e6)])
    with tf.GradientTape() as tape:
        tape.watch(boxes)
        losses = IoULoss(mode, reduction=None)(np.float32([(10, 10, 50, 40)] * 6), boxes)
    assert min(losses[:4]) > max(losses[4:])
    assert losses[0] == (3.5 if mode == "ciou" else 3)
    assert_allclose(
        np.sign(tape.gradient(losses, boxes)[:4]), np.sign(np.subtract(empty, (10, 10, 50, 40)))
    )


def test_rotated_boxes_get_diou():
    assert IoULoss(box_format="rotated_degrees_cw").get_config()["mode"] == "diou"
    assert IoULoss().get_config()["mode"] == "giou"


def test_ragged_boxes():
    flat = [x[0, ::2] for x in (TARGETS, BOXES)]
    targets, boxes = (tf.RaggedTensor.from_row_lengths(x, [1, 0, 1]) for x in flat)
    each = IoULoss(reduction=None)(*flat).numpy()
    assert IoULoss(reduction=None)(targets, boxes).to_list() == [[each[0]], [], [each[1]]]
    assert_allclose(tf.function(IoULoss())(targets, boxes), each.mean(), 1e-6)
    for weights in ([2, 9, 0], tf.ragged.constant([[2], [], [0]])):
        assert_allclose(IoULoss(reduction="sum")(targets, boxes, weights), 2 * each[0], 1e-6)
    with pytest.raises(TypeError, match="IoULoss: y_pred must be ragged"):
        IoULoss()(targets, boxes.to_tensor())


def test_a_dense_layer_learns_boxes_in_order_from_any_start():
    rng = np.random.default_rng(0)
    near = rng.uniform(0.05, 0.5, (256, 2))
    targets = np.float32(np.hstack([near, near + rng.uniform(0.1, 0.45, near.shape)]))
    inputs = (targets - targets.mean(0)) / targets.std(0)
    dense = [
        keras.layers.Dense(4, "sigmoid", kernel_initializer=keras.initializers.GlorotUniform(seed))
        for seed in range(8)
    ]
    # Adam treats each weight on its own, so these are eight separate runs.
    given = keras.Input((4,))
    model = keras.Model(given, keras.ops.stack([layer(given) for layer in dense], 1))
    model.compile(keras.optimizers.Adam(0.01), IoULoss(), steps_per_execution=800)
    targets = np.repeat(targets[:, None], 8, 1)
    batches = tf.data.Dataset.from_tensors((inputs, targets)).repeat()
    model.fit(batches, steps_per_epoch=800, shuffle=False, verbose=0)
    boxes = model(inputs).numpy()
    assert (boxes[..., 2:] > boxes[..., :2]).all()
    assert ops.box_iou(boxes, targets, paired=True).numpy().mean(0).min() > 0.8


@pytest.mark.parametrize("boxes", [2, 3])
def test_a_weight_for_each_image(boxes):
    targets = np.tile(np.float32([0, 0, 2, 2]), (2, boxes, 1))
    predicted = targets * np.float32([[[1, 1, 1, 1]], [[1, 1, 1, 0.5]]])
    for weights, expected in [
        ([1, 0], 0),
        ([[0], [1]], 0.25),
        (2, 0.5),
        (np.ones((2, boxes, 1)), 0.25),
    ]:
        assert_allclose(IoULoss("iou")(targets, predicted, weights), expected)
    with pytest.raises(ValueError, match=r"IoULoss: sample_weight must have the shape \[2, .\]"):
        IoULoss()(targets, predicted, [1, 1, 1])


@pytest.mark.parametrize("reduction", ["sum_over_batch_size", "sum", "mean_with_sample_weight"])
@pytest.mark.parametrize("is_ragged", [False, True])
def test_a_loss_of_nothing_is_zero(is_ragged, reduction):
    none, weight = tf.zeros([0, 4]), tf.Variable(3.0)
    none = tf.RaggedTensor.from_row_lengths(none, [0, 0]) if is_ragged else none
    with tf.GradientTape() as tape:
        loss = weight * weight + IoULoss(reduction=reduction)(none, none * weight)
    assert (loss.shape, loss, tape.gradient(loss, weight)) == ((), 9, 6)


def test_a_broken_target_does_not_pass_for_padding():
    predicted, good, inverted = np.float32([(0, 0, 2, 1)] * 2), (0, 0, 2, 2), (100, 100, 20, 20)
    loss = IoULoss("iou")
    assert np.isnan(loss([good, (np.nan, 0, 9, 9)], predicted))
    assert np.isnan(tf.function(loss, jit_compile=True)(np.float32([good, inverted]), predicted))
    with (
        tf.device("/CPU:0"),
        pytest.raises(tf.errors.InvalidArgumentError, match=r"y_true .* side.*got \[100"),
    ):
        loss([good, inverted], predicted)

    for padding in [(0,) * 4, (-1,) * 4, (5, 3, 5, 9)]:
        assert float(loss([good, padding], predicted)) == pytest.approx(0.5)
    assert IoULoss("iou", "xywh")([good, (-1,) * 4], predicted).numpy() == pytest.approx(0.5)
    assert float(loss([good, inverted], predicted, [1, 0])) == pytest.approx(0.5)
    masked = tf.constant([good, inverted], tf.float32)
    masked._keras_mask = tf.constant([True, False])
    for weights in (None, [1, 1]):
        assert float(loss(masked, predicted, weights)) == pytest.approx(0.5)
