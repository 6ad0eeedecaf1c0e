"""`max_cost`, with which a pair may be left unmade."""

from fractions import Fraction

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal
from scipy.optimize import linear_sum_assignment

import tf_roi_ops as ops
from tests.ops.assignment.test_assignment import pairs_of
from tests.support.inputs import INF, NAN
from tests.support.through_tensorflow import in_mode
from tf_roi_ops import layers

LIMITS = [-0.5, 0, 0.25, 0.5, 1.5, 30, 1e9, 1e30, 1e300, INF]


def by_scipy(costs, limit):
    """The costs of its pairs. Beside costs of at most 2, a limit of 1,000 is as good as more."""
    is_allowed = np.isfinite(costs) & (costs < limit)
    rows, columns = linear_sum_assignment(np.where(is_allowed, costs - min(limit, 1000), 0))
    return costs[rows, columns][is_allowed[rows, columns]]


def total(pairs, limit):
    return sum(Fraction(cost) - Fraction(min(limit, 1e300)) for cost in pairs)


@pytest.mark.parametrize("seed", range(10))
def test_the_total_is_scipys_on_a_thousand_problems(seed, backend):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(-1, 2, (100, *rng.integers(1, 12, 2)))
    costs[::3] = (costs[::3] * 4).round() / 4  # Ties, also with the limit.
    is_forbidden = rng.random(costs.shape) < rng.random((100, 1, 1))
    costs[is_forbidden] = rng.choice([NAN, INF, -INF], is_forbidden.sum())
    costs, valid = costs.astype("fd"[seed % 2]), rng.random((100, costs.shape[2])) < 0.9
    for k, limit in enumerate(LIMITS):
        own = slice(10 * k, 10 * k + 10)
        found = ops.linear_assignment(costs[own], valid=valid[own], max_cost=limit)
        for one, is_valid, *pairs in zip(
            costs[own], valid[own], *map(np.array, found), strict=True
        ):
            ours = pairs_of(np.where(is_valid, one, NAN), *pairs)
            assert np.isfinite(ours).all() and (ours < limit).all()
            theirs = by_scipy(one[:, is_valid].astype(float), limit)
            assert abs(total(ours, limit) - total(theirs, limit)) < 1e-9


@pytest.mark.parametrize("mode", ["eager", "function", "xla"])
def test_a_limit_that_is_a_tensor(mode):
    assign = in_mode(lambda x, limit: ops.linear_assignment(x, max_cost=limit).indices, mode)
    costs = tf.constant([[0, 4], [4, NAN]])
    for limit, indices in [
        (5, [0, -1]),
        (9, [1, 0]),
        (INF, [1, 0]),
        (0, [-1, -1]),
        (-INF, [-1, -1]),
    ]:
        assert_array_equal(assign(costs, tf.constant(limit, tf.float64)), indices)
    if mode == "xla":
        assert_array_equal(assign(costs, tf.constant(NAN)), [tf.int32.min] * 2)
    else:
        with tf.device("CPU:0"), pytest.raises(tf.errors.InvalidArgumentError, match="max_cost"):
            assign(costs, tf.constant(NAN))


def test_a_cost_that_equals_the_limit_is_not_below_it():
    assert ops.linear_assignment(np.float32([[0.7]]), max_cost=0.7).indices == -1


def test_a_huge_limit_keeps_the_last_bit_of_each_cost():
    costs = np.float32([[1 + 2**-23, 1, NAN], [1, 1 + 2**-23, NAN], [NAN] * 3])
    for limit in (1e9, 3e38):
        assert_array_equal(ops.linear_assignment(costs, max_cost=limit).indices, [1, 0, -1])


def test_the_layer_stores_its_limit_and_a_call_may_give_another(tmp_path):
    costs, given = keras.Input((2, 2)), np.float32([[[0, 4], [4, 9]]])
    keras.Model(costs, layers.LinearAssignment(max_cost=5)(costs)).save(tmp_path / "m.keras")
    model = keras.saving.load_model(tmp_path / "m.keras")
    assert_array_equal(model(given)[0], [[0, -1]])
    assert_array_equal(model.layers[-1](given, max_cost=tf.constant(9.0)).indices, [[1, 0]])


@pytest.mark.parametrize(
    ("limit", "kind", "words"),
    [
        (NAN, ValueError, "be a number"),
        ("1", TypeError, "be a number"),
        (tf.ones([2]), ValueError, r"have shape \[\]"),
    ],
)
def test_a_bad_limit(limit, kind, words):
    with pytest.raises(kind, match=f"linear_assignment: max_cost must {words}"):
        ops.linear_assignment([[1.0]], max_cost=limit)
