"""That the totals are the least, and what the table of cases does not show."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment

import tf_roi_ops as ops
from tests.ops.assignment.cases import random_costs
from tests.ops.assignment.reference import linear_assignment
from tests.support.case import assert_all_equal
from tf_roi_ops import layers


def pairs_of(costs, indices, queries):
    """The costs of the pairs, after checking that both results name the same ones."""
    rows = np.flatnonzero(indices >= 0)
    assert_array_equal(queries[indices[rows]], rows)
    assert np.count_nonzero(queries >= 0) == len(rows)
    return costs[rows, indices[rows]].astype(float)


def test_the_total_is_scipys_on_ten_thousand_problems():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        shape = (50, *rng.integers(1, [9, 70][seed % 3 > 0], 2))
        batch = random_costs(rng, shape, seed % 4).astype(["float32", "float64"][seed // 4 % 2])
        for costs, *found in zip(
            batch, *map(np.asarray, ops.linear_assignment(batch)), strict=True
        ):
            ours, best = pairs_of(costs, *found), costs[linear_sum_assignment(costs)].astype(float)
            assert len(ours) == len(best)
            assert_allclose(ours.sum(), best.sum(), 1e-14, 1e-12)


@pytest.mark.parametrize("shape", [(4, 4), (3, 6), (6, 3), (5, 6)])
def test_forbidden_pairs_against_brute_force(shape):
    rng = np.random.default_rng(shape)
    batch = np.concatenate([random_costs(rng, (50, *shape), 4) for _ in range(10)])
    choices = np.array(list(itertools.permutations(range(max(shape)), min(shape))))
    for costs, *found in zip(batch, *map(np.asarray, ops.linear_assignment(batch)), strict=True):
        every = (costs if shape[0] <= shape[1] else costs.T)[range(min(shape)), choices]
        counts, totals = np.isfinite(every).sum(1), np.sum(every, 1, where=np.isfinite(every))
        ours = pairs_of(costs, *found)
        assert len(ours) == counts.max()
        assert_allclose(ours.sum(), totals[counts == counts.max()].min(), atol=1e-12)


@pytest.mark.parametrize("huge", [np.finfo(np.float32).max, 1e18])
@pytest.mark.parametrize("shape", [(4, 4), (3, 5), (5, 3)])
def test_a_huge_cost_leaves_the_others_their_say(shape, huge, backend):
    rng = np.random.default_rng(shape)
    small, is_huge = rng.integers(1, 99, (200, *shape)), rng.random((200, *shape)) < 0.6
    found = ops.linear_assignment(np.float32(np.where(is_huge, huge, small)))
    for costs, *own in zip(np.where(is_huge, 10**6, small), *map(np.asarray, found), strict=True):
        assert pairs_of(costs, *own).sum() == costs[linear_sum_assignment(costs)].sum()


def test_padding_past_the_number_of_queries_changes_no_choice(backend):
    """Ties fall as they do without it, so the search still starts from the few real targets."""
    costs = random_costs(np.random.default_rng(0), (8, 12, 13), 1)
    padded = ops.linear_assignment(costs, valid=np.arange(13) < 4)
    assert_array_equal(padded.indices, ops.linear_assignment(costs[..., :4]).indices)


@pytest.mark.parametrize("shape", [(3, 20, 7), (3, 7, 20), (3, 0, 2)])
def test_lengths_that_are_unknown_while_tracing(shape, backend):
    costs = random_costs(np.random.default_rng(0), shape, 1)
    solve = tf.function(ops.linear_assignment).get_concrete_function(
        tf.TensorSpec([None] * 3, tf.float64)
    )
    assert_all_equal(solve(tf.constant(costs)), linear_assignment(costs)[0])


def test_a_number_of_targets_that_xla_learns_as_it_runs():
    costs, keep = random_costs(np.random.default_rng(0), (9, 6), 0), np.arange(6) % 2 > 0
    solve = tf.function(
        lambda x, k: ops.linear_assignment(tf.boolean_mask(x, k, axis=1)), jit_compile=True
    )
    assert_all_equal(
        solve(tf.constant(costs), tf.constant(keep)), linear_assignment(costs[:, keep])[0]
    )


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.int64])
def test_other_types(dtype):
    assert_array_equal(ops.linear_assignment(tf.cast([[1, 2], [1, 5]], dtype)).indices, [1, 0])


def test_any_byte_but_zero_is_a_valid_target(backend):
    costs, valid = np.float32([[1, 0, 2], [2, 0, 1], [3, 0, 3]]), np.uint8([98, 0, 255]).view(bool)
    assert_array_equal(ops.linear_assignment(costs, valid=valid)[0], [0, 2, -1])


def test_a_tape_passes_over_it(backend):
    costs = tf.constant([[1.0, 2], [1, 5]])
    with tf.GradientTape() as tape:
        tape.watch(costs)
        total = ops.take(costs, ops.linear_assignment(costs).indices[:, None])
    assert_array_equal(tape.gradient(total, costs), [[0, 1], [1, 0]])


def test_the_layer_heeds_a_keras_mask_on_the_queries():
    masked = keras.layers.Masking()(np.float32([[[0, 0], [3, 1], [2, 7]]]))
    assert_array_equal(layers.LinearAssignment()(masked).indices, [[-1, 1, 0]])
