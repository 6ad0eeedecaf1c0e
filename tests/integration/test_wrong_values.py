"""Where no error can be raised, a wrong index or length gives an invalid result."""

from functools import partial
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tf_roi_ops as ops
from tests.support.inputs import NAN, floats, ints, ones
from tests.support.through_tensorflow import in_mode

MAPS, BOXES = ones(2, 4, 4, 1), floats([(0, 0, 2, 2), (1, 1, 3, 3), (0, 2, 1, 4)])
LEAST = -(2**31)


def pool(function, boxes=BOXES, **named):
    return partial(function, output_size=1), {"features": MAPS, "boxes": boxes, **named}


def with_column(*column):
    return np.column_stack([floats(column), BOXES])


# By name: a function, its tensors, and its flat result. tests/gpu/ runs these on a GPU too.
WRONG_VALUES = {
    "index": (*pool(ops.roi_align, batch_indices=[2, -1, 1]), [NAN, 0, 1]),
    "negative index": (*pool(ops.roi_pool, batch_indices=[-2, -1, 1]), [NAN, 0, 1]),
    "wide index": (*pool(ops.ps_roi_pool, batch_indices=[2**32, 0, 1]), [NAN, 1, 1]),
    "rotated index": (
        partial(ops.roi_align, output_size=1, box_format="rotated_degrees_cw"),
        {"features": MAPS, "boxes": floats([(2, 2, 2, 2, 0)] * 3), "batch_indices": [2, -1, 1]},
        [NAN, 0, 1],
    ),
    "too few counted": (*pool(ops.roi_align, boxes_per_image=[1, 1]), [1, 1, NAN]),
    "too many counted": (*pool(ops.roi_align, boxes_per_image=[2, 2]), [NAN] * 3),
    "negative count": (*pool(ops.roi_align, boxes_per_image=[-3, 3]), [NAN] * 3),
    "column": (*pool(ops.roi_align, with_column(0.5, 100, -1)), [NAN, NAN, 0]),
    "mask to crop": (
        partial(ops.crop_masks, output_size=1),
        {"masks": ones(1, 2, 4, 4), "boxes": BOXES[None], "indices": [[2, -2, 1]]},
        [NAN, 0, 1],
    ),
    "cell": (
        partial(ops.max_unpool, output_size=(1, 2)),
        {"values": ones(1, 1, 2, 1), "mask": ints([0, 2], (1, 1, 2, 1))},
        [NAN, NAN],
    ),
}


def tensors(arrays):
    return {name: tf.constant(np.asarray(x)) for name, x in arrays.items()}


@pytest.mark.parametrize("name", WRONG_VALUES)
def test_portable_ops_raise_or_else_give_nan(name):
    function, arrays, expected = WRONG_VALUES[name]

    def on_the_cpu(given):
        with tf.device("/CPU:0"):  # In the graph, so that it asserts beside a GPU too.
            return function(**given)

    with ops.portable():
        for mode in ("eager", "function"):
            with pytest.raises(tf.errors.InvalidArgumentError, match=f"{function.func.__name__}: "):
                in_mode(on_the_cpu, mode)(tensors(arrays))
        found = in_mode(lambda given: function(**given), "xla")(tensors(arrays))
    assert_array_equal(np.ravel(found), expected)


def nms_of_some(scores, **named):
    return ops.nms(BOXES, tf.boolean_mask(scores, scores > 0.5), 3, **named).indices


def pool_for_some(scores):
    """A list of boxes for each score that passes, beside three maps."""
    lists = tf.boolean_mask(BOXES[:, None], scores > 0.5)
    return ops.roi_align(ones(3, 4, 4, 1), lists, 1, flatten=True)


@pytest.mark.parametrize(
    ("function", "words", "invalid"),
    [
        (nms_of_some, r"nms: scores must have shape \[N\] with N = 3, got \[2\]", LEAST),
        (pool_for_some, "roi_align: boxes must have a row for each of the 3 images", NAN),
    ],
)
def test_lists_of_different_lengths_under_xla(function, words, invalid):
    all_pass, two_pass = tf.constant([0.9, 0.6, 0.8]), tf.constant([0.9, 0.1, 0.8])
    with tf.device("/CPU:0"):
        compiled = in_mode(function, "xla")
        assert_array_equal(compiled(all_pass), function(all_pass))
        with pytest.raises(tf.errors.InvalidArgumentError, match=words):
            compiled(two_pass)
    with ops.portable():
        compiled = in_mode(function, "xla")
        assert_array_equal(compiled(all_pass), function(all_pass))
        assert_array_equal(np.unique(compiled(two_pass)), [invalid])


def test_a_valid_mask_of_another_length_under_xla(backend):
    def match(scores):
        return ops.match_boxes(BOXES, BOXES, valid=tf.boolean_mask(scores, scores > 0.5) > 0)

    found = in_mode(match, "xla")(tf.constant([0.9, 0.1, 0.8]))
    assert np.all(found.indices == LEAST) and np.isnan(found.iou).all()


def test_a_value_that_a_gpu_could_not_report_makes_the_results_invalid():
    """As a graph for a GPU has it, though here it runs on the CPU."""
    with mock.patch.object(tf.config, "get_visible_devices", lambda kind: [kind]):
        keep = in_mode(lambda x: ops.nms(BOXES, [3, 2, 1], 4, classes=x), "function")
        graph = keep.get_concrete_function(tf.TensorSpec([3]))
    assert_array_equal(graph(tf.constant([0.0, 1, 2])).indices, [0, 1, 2, -1])
    assert_array_equal(graph(tf.constant([0.5, 1, 2])).indices, [LEAST] * 4)
