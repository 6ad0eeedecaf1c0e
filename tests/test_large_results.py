"""Large results reuse the memory of earlier ones and bypass the caches, which nobody may notice."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops

BOX = [[0.0, 0.0, 2.0, 2.0]]


def filled(value, megabytes):
    return ops.roi_align(tf.fill([1, 2, 2, 1024], float(value)), BOX * 256 * megabytes, 1)


def test_a_result_keeps_its_values_while_others_come_and_go():
    rng, alive = np.random.default_rng(0), {}
    for value in range(40):
        alive[value] = filled(value, int(rng.integers(7, 40)))
        if len(alive) > 3:
            oldest = rng.choice(list(alive))
            assert tf.reduce_all(alive.pop(oldest) == oldest)


def test_a_variable_can_take_over_a_result_and_xla_can_update_it():
    variable = tf.Variable(filled(1, 9))
    add = tf.function(lambda: variable.assign_add(filled(1, 9)), jit_compile=True)
    for value in (2, 5):
        variable.assign(filled(value, 9))
        add()
        other = filled(-1, 9)
        assert tf.reduce_all(variable == value + 1) and tf.reduce_all(other == -1)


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
