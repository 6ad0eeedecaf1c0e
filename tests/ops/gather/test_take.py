"""`take`, which has no op of its own."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tf_roi_ops as ops
from tests.support.through_tensorflow import in_mode

modes = pytest.mark.parametrize("mode", ["eager", "function", "xla"])
VALUES = tf.reshape(tf.range(1.0, 13), [2, 3, 2])


@modes
def test_take_gives_fill_and_no_gradient_for_a_negative_index(mode):
    def step(values, indices):
        with tf.GradientTape() as tape:
            tape.watch(values)
            taken = ops.take(values, indices, fill=-7)
        return taken, tape.gradient(taken, values)

    taken, gradient = in_mode(step, mode)(VALUES, tf.constant([[2, -1, 2], [-2, 0, 1]]))
    assert_array_equal(taken[..., 0], [[5, -7, 5], [-7, 7, 9]])
    assert_array_equal(gradient[..., 0], [[0, 0, 2], [1, 1, 0]])
    taken, gradient = in_mode(step, mode)(VALUES[:, :0], tf.constant([[-1], [-2]]))
    assert_array_equal(taken, np.full((2, 1, 2), -7), strict=False)
    assert (taken.shape, gradient.shape) == ((2, 1, 2), (2, 0, 2))


def test_take_with_other_batch_axes_and_types():
    assert_array_equal(ops.take([10, 20], [[1, -1], [0, 0]], batch_dims=0), [[20, 0], [10, 10]])
    assert_array_equal(ops.take(VALUES, [2, -1], batch_dims=1), [[5, 6], [0, 0]])
    assert_array_equal(ops.take(VALUES, [[[1]] * 3, [[-1]] * 3])[..., 0], [[2, 4, 6], [0, 0, 0]])
    assert_array_equal(ops.take([True, True], [1.0, -1.0]), [True, False])
    assert ops.take([4, 5], 1) == 5


def test_an_index_past_the_end_is_an_error_or_else_invalid(backend):
    past = tf.constant([[3, 0], [2**40, -1]])
    with (
        tf.device("/CPU:0"),
        pytest.raises(tf.errors.InvalidArgumentError, match=r"take: indices must be less.*got 3"),
    ):
        ops.take(VALUES, past)
    for dtype, invalid in [("float32", np.nan), ("int32", -(2**31)), ("uint8", 255), ("bool", 1)]:
        taken = in_mode(ops.take, "xla")(tf.cast(VALUES, dtype), past)
        assert_array_equal(taken[..., 0], [[invalid, 1], [invalid, 0]])


@pytest.mark.parametrize(
    ("dtype", "fits", "does_not"),
    [
        ("uint8", 255, -1),
        ("int32", -1.0, np.nan),
        ("int32", 2**31 - 1, 2**31),
        ("int64", np.int8(-1), 0.5),
        ("bool", 1, -1),
        ("float16", -np.inf, -1e9),
        ("bfloat16", -(2.0**100), tf.constant(1e300, tf.float64)),
    ],
)
def test_a_fill_must_fit_the_values(dtype, fits, does_not):
    values = tf.zeros([2], dtype)
    assert float(ops.take(values, [-1], fill=fits)[0]) == fits
    with pytest.raises(ValueError, match=f"take: fill must fit the values' type, {dtype}"):
        ops.take(values, [-1], fill=does_not)


def test_a_fill_that_a_graph_learns_as_it_runs_must_fit_too():
    take = tf.function(lambda fill: ops.take(tf.zeros([2], tf.uint8), [-1], fill=fill))
    assert take(tf.constant(7)) == 7
    with pytest.raises(tf.errors.InvalidArgumentError, match="fill must fit"):
        take(tf.constant(-1))
    compiled = in_mode(lambda fill: ops.take(tf.zeros([2], tf.int32), [0, -1], fill=fill), "xla")
    assert_array_equal(compiled(tf.constant(0.5)), [-(2**31)] * 2)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: ops.take(VALUES, [[0]]),
            r"take: values must have shape \[B0, M, D0\] with B0 = 1",
        ),
        (
            lambda: ops.take(VALUES, [0], batch_dims=2),
            "take: batch_dims must be from 0 to 1, got 2",
        ),
        (lambda: ops.take(VALUES, [0], fill=[1, 2]), r"take: fill must have shape \[\]"),
    ],
)
def test_bad_calls(call, words):
    with pytest.raises(ValueError, match=words):
        call()
