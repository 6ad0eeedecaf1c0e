"""What the table of cases does not show of crop_masks and paste_masks."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roi_ops as ops
from tests.support.inputs import random_boxes
from tests.support.rotated import CCW
from tests.support.through_tensorflow import in_mode
from tf_roi_ops import layers

RNG = np.random.default_rng(0)
BOXES = random_boxes(RNG, (2, 6), (12, 8))
MASKS = RNG.random((2, 6, 8, 12), "f")
INDICES = RNG.integers(-2, 6, (2, 6))
VALID = np.arange(6) < [[4], [1]]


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


def test_there_is_no_gradient(backend):
    inputs = boxes, masks = list(map(tf.constant, (BOXES, MASKS)))
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        results = [
            ops.crop_masks(masks, boxes, INDICES, 2),
            ops.paste_masks(masks, boxes, 4, threshold=None),
        ]
    assert tape.gradient(results, inputs) == [None] * 2


def test_rotated_boxes_are_refused():
    boxes, words = (
        np.ones((2, 6, 5)),
        "one of 'xyxy', .* 'rel_center_xywh', got 'rotated_degrees_ccw'",
    )
    with pytest.raises(ValueError, match=words):
        ops.crop_masks(MASKS, boxes, INDICES, 1, **CCW)
    with pytest.raises(ValueError, match=words):
        ops.paste_masks(MASKS, boxes, 1, **CCW)
