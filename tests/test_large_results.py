"""Large results reuse the memory of earlier ones, which nobody may notice."""

import numpy as np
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
