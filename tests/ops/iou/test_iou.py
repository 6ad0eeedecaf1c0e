"""What the table of cases does not show of box_iou: static shapes, and large results."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops
from tests.ops import run_as_raw_ops
from tests.support.case import Case
from tests.support.inputs import random_boxes
from tests.support.shapes import N, infer


class ShapeTest(tf.test.TestCase):
    def test_box_iou(self):
        self.assertEqual(infer(ops.box_iou, [3, 4], [N, 4]), [3, N])
        self.assertEqual(infer(ops.box_iou, [N, 3, 4], [2, 5, N]), [2, 3, 5])
        self.assertEqual(infer(ops.box_iou, [2, 3, 4], None), [2, 3, N])
        self.assertEqual(infer(ops.box_iou, [3, 4], None), None)
        self.assertEqual(infer(partial(ops.box_iou, paired=True), [2, N, 4], [N, 3, 4]), [2, 3])
        ragged = tf.RaggedTensorSpec([2, N, 4], tf.float32, ragged_rank=1)
        self.assertEqual(infer(ops.box_iou, ragged, [2, 9, 4]), [2, N, 9])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "rows, columns", [(30, 150_001), (150_001, 30), (4100, 1025), (1_500_000, 3)]
)
def test_a_large_iou_matrix_equals_its_parts(rows, columns, dtype):
    rng = np.random.default_rng(0)
    first, second = (
        (rng.random((count, 4)) + np.array([0, 0, 1, 1])).astype(dtype) for count in (rows, columns)
    )
    parts = [ops.box_iou(part, second) for part in np.array_split(first, 10)]
    np.testing.assert_array_equal(ops.box_iou(first, second), np.concatenate(parts))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("columns", [30, 1024 + 301, 2048 + 7])
def test_iou_that_is_written_past_the_cache_equals_that_of_few_boxes(harness, columns, dtype):
    rng = np.random.default_rng(0)
    first, second = (random_boxes(rng, [n], 99, dtype) for n in (2**21 // columns + 1, columns))
    many, few = (
        run_as_raw_ops(
            Case("", "box_iou", {"boxes1": x, "boxes2": second}, {}, dtype=dtype), harness
        )
        for x in (first, first[::37])
    )
    np.testing.assert_array_equal(many.outputs[0][::37], few.outputs[0])


@pytest.mark.parametrize("shapes", [((3, 1, 4), (5, 4)), ((4,), (2, 3, 4)), ((2, 1, 4), (1, 0, 4))])
def test_paired_lists_broadcast(shapes, backend):
    rng, compare = np.random.default_rng(0), partial(ops.box_iou, mode="giou", paired=True)
    lists = [tf.constant(random_boxes(rng, shape[:-1], 9)) for shape in shapes]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(lists)
        repeated = [x + tf.zeros(np.broadcast_shapes(*shapes)) for x in lists]
        actual, expected = compare(*lists), compare(*repeated)
    np.testing.assert_array_equal(actual, expected, strict=True)
    for pair in zip(tape.gradient(actual, lists), tape.gradient(expected, lists), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-6)
