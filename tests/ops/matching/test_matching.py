"""What the table of cases does not show: static shapes, and `sample_matches`."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roi_ops as ops
from tests.support.shapes import N, infer
from tests.support.through_tensorflow import in_mode

modes = pytest.mark.parametrize("mode", ["eager", "function", "xla"])


def test_static_shapes():
    assert infer(ops.match_boxes, [9, 4], [2, N, 4]) == [[2, 9], [2, 9]]


@modes
@pytest.mark.parametrize(
    ("boxes", "count", "fraction"), [(40, 9, 0.25), (5, 8, 0.5), (0, 2, 1), (6, 3, 0)]
)
def test_samples_meet_their_counts(mode, boxes, count, fraction):
    rng = np.random.default_rng(0)
    indices = np.stack(
        [rng.choice([-2, -1, 3], boxes, p=rng.dirichlet([0.4] * 3)) for _ in range(50)]
    )
    sample = in_mode(
        lambda x, seed: ops.sample_matches(x, count, seed=seed, positive_fraction=fraction), mode
    )
    for row, drawn in zip(
        indices, sample(tf.constant(indices), tf.constant([1, 2])).numpy(), strict=True
    ):
        matched = min(np.sum(row >= 0), int(count * fraction))
        total = min(matched + np.sum(row == -1), count)
        assert row[drawn[:total]].tolist() == [3] * matched + [-1] * (total - matched)
        assert len(set(drawn[:total])) == total and min(drawn[:total], default=0) >= 0
        assert drawn[total:].tolist() == [-1] * (count - total)


@pytest.mark.parametrize("mode", ["eager", "xla"])
def test_samples_are_uniform(mode):
    """Each of the 45 pairs of 10 boxes is as likely as any other."""
    indices = tf.constant(np.tile([0, -1, -2], (9000, 10)))
    drawn = in_mode(lambda x: ops.sample_matches(x, 4, seed=[3, 4]), mode)(indices).numpy() // 3
    for pairs in np.split(drawn, 2, 1):
        _, counts = np.unique(np.sort(pairs), axis=0, return_counts=True)
        assert len(counts) == 45
        assert np.sum((counts - 200) ** 2 / 200) < 78.7  # Chi-squared, at p = 0.001.


@modes
def test_a_seed_generator_draws_anew(mode):
    def two_draws():
        seeds = keras.random.SeedGenerator(5)
        draw = in_mode(lambda: ops.sample_matches(tf.fill([99], -1), 9, seed=seeds), mode)
        return draw().numpy().tolist(), draw().numpy().tolist()

    first, second = two_draws()
    assert first != second
    assert two_draws() == (first, second)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ops.sample_matches([0], -1, seed=[0, 0]), "sample_matches: count must be"),
        (lambda: ops.sample_matches([0], 1, seed=3), r"sample_matches: seed must have shape \[2\]"),
        (
            lambda: ops.sample_matches([0], 1, seed=[0, 0], positive_fraction=2),
            "positive_fraction must be",
        ),
    ],
)
def test_bad_calls(call, words):
    with pytest.raises(ValueError, match=words):
        call()
