"""What a GPU makes of values that the CPU would refuse, or that its own kernels would misread."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tf_roi_ops as ops
from tests.gpu.fake_driver.probe import watching
from tests.integration.test_wrong_values import WRONG_VALUES
from tests.ops import run_as_raw_ops
from tests.support import through_raw_ops
from tests.support.case import Case
from tests.support.through_tensorflow import in_mode
from tf_roi_ops._core import eager_calls


@pytest.mark.parametrize("name", WRONG_VALUES)
def test_a_wrong_index_gives_nan(name):
    """Raw ops, as the fake driver skips the casts and slices that TensorFlow would add."""
    function, arrays, expected = WRONG_VALUES[name]
    inputs = {name: np.asarray(x) for name, x in arrays.items()}
    case = Case(name, function.func.__name__, inputs, function.keywords)
    with watching() as seen, tf.device("/GPU:1"):
        [found] = run_as_raw_ops(case, through_raw_ops.run_op).outputs
    assert seen.devices == {1}
    assert_array_equal(np.ravel(found), expected)


def test_lists_of_different_lengths_are_looked_for_under_xla():
    def keep(boxes, scores):
        return ops.nms(boxes, tf.boolean_mask(scores, scores > 0.5), 3).indices

    program = in_mode(keep, "xla").experimental_get_compiler_ir(tf.ones([64, 4]), tf.ones([64]))
    assert str(-(2**31)) in program("optimized_hlo", "/GPU:0")


def test_sampling_past_a_limit_of_the_gpu_is_refused():
    features, grid = np.zeros((1, 0, 1, 2**24 + 1), np.float16), np.zeros((1, 1, 2), np.float32)
    with tf.device("/GPU:0"), pytest.raises(ValueError, match="16777216 chan"):
        ops.grid_sample(features, grid)


def test_a_fill_that_does_not_fit_is_an_error():
    take = tf.function(lambda fill: ops.take(tf.zeros([2], tf.uint8), [-1], fill=fill))
    graph = take.get_concrete_function(tf.TensorSpec([], tf.int32)).graph
    assert b"take: fill must fit" in graph.as_graph_def().SerializeToString()


def test_bools_whose_true_byte_is_two_are_read_on_the_host():
    with tf.device("/CPU:0"):
        masks, box = tf.constant(np.uint8([[2, 0], [2, 2]]).view(bool)), tf.constant([0.0, 0, 2, 2])
    with watching() as seen, tf.device("/GPU:1"):
        pasted = ops.paste_masks(tf.identity(masks), box, 2, threshold=None)
    assert seen.devices == {1}
    assert_array_equal(pasted, [[1, 0], [1, 1]])


def test_a_mask_from_a_comparison_stays_on_the_device():
    boxes = tf.ones([64, 4])
    match = tf.function(lambda x: ops.match_boxes(x, x, valid=x[:, 0] > 0).iou)
    match(boxes)
    with watching() as seen:
        match(boxes)
    assert seen.devices == {0} and seen.bytes_to_host == 0


def test_the_kernel_for_all_options_runs_on_the_device(monkeypatch):
    monkeypatch.setattr(eager_calls, "MOST_KERNELS", 0)
    monkeypatch.setattr(eager_calls, "_have_kernels", set())
    with watching() as seen, tf.device("/GPU:1"):
        pooled = ops.max_pool_with_mask(tf.identity(np.float32([[[[1], [3], [2], [0]]]])), (1, 2))
        restored = ops.max_unpool(*pooled, (1, 4))
    assert seen.devices == {1} and seen.bytes_to_host == 0
    assert_array_equal(np.ravel(restored), [0, 3, 2, 0])
