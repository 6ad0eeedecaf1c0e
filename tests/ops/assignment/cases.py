"""Hostile problems, and random ones."""

import itertools

import numpy as np

from tests.support.case import Case, stated
from tests.support.inputs import INF, NAN, floats, ints, ones, ramp

MOST = np.finfo(np.float32).max


def edge_cases():
    for name, costs, indices, queries in [
        ("greedy-fails", [[1, 2], [1, 5]], [1, 0], [1, 0]),
        ("all-equal", np.ones((3, 2)), [0, 1, -1], [0, 1]),
        ("all-forbidden", [[NAN, INF], [-INF, NAN]], [-1, -1], [-1, -1]),
        ("more-pairs-beat-less-cost", [[0, 100], [100, INF]], [1, 0], [1, 0]),
        ("a-later-target-is-cheaper", [[5, 1], [INF, INF]], [1, -1], [-1, 0]),
        ("extremes", [[3e38, -3e38], [-3e38, 3e38]], [1, 0], [1, 0]),
        ("a-query-of-huge-costs", [[MOST] * 3, [9, 2, 1], [9, 9, 1]], [0, 1, 2], [0, 1, 2]),
        (
            "a-target-of-huge-costs",
            [[MOST, 9, 9], [MOST, 2, 9], [MOST, 1, 1]],
            [0, 1, 2],
            [0, 1, 2],
        ),
        ("one-cheap-target-for-two", [[2, MOST], [1, MOST]], [1, 0], [1, 0]),
        ("subnormal", [[2e-45], [1e-45]], [0, -1], [0]),
    ]:
        yield stated(
            name, "linear_assignment", {"costs": floats(costs)}, {}, ints(indices), ints(queries)
        )
    for shape in [(2, 0, 3), (2, 3, 0), (0, 3, 2), (0, 0)]:
        yield Case(f"empty{shape}", "linear_assignment", {"costs": ones(*shape)}, {})
    for shape in [(2, 3, 4), (2, 4, 3)]:
        valid = np.arange(shape[2]) < [[0], [2]]
        inputs = {"costs": np.where(valid[:, None], -ramp(*shape), np.float32(NAN)), "valid": valid}
        yield Case(f"padding{shape}", "linear_assignment", inputs, {})
    # Equal costs show the side that is searched from, which the valid targets decide in each image.
    valid = np.arange(40) % 8 < [[1], [8], [0], [2]]
    costs = np.random.default_rng(0).integers(0, 2, (4, 9, 40)).astype(np.float32)
    yield Case("few-valid-targets", "linear_assignment", {"costs": costs, "valid": valid}, {})
    huge = np.random.default_rng(0).uniform(-1, 1, (5, 5)) * 1.7e308
    yield Case("huge", "linear_assignment", {"costs": huge}, {}, dtype="float64")


def random_costs(rng, shape, kind):
    """The five kinds are plain, tied, offset by much, crowded, and partly forbidden."""
    plain = rng.standard_normal(shape)
    crowded = plain / 50 + rng.random((*shape[:-1], 1)) * rng.random((*shape[:-2], 1, shape[-1]))
    forbidden = np.where(rng.random(shape) < rng.uniform(0.3, 0.9), INF, plain.round(1))
    return [plain, plain.round(), plain + 1e5, crowded, forbidden][kind]


def seeded_cases():
    shapes = [(9, 9), (2, 40, 6), (2, 5, 37), (2, 1, 300, 3)]
    for k, (shape, kind) in enumerate(itertools.product(shapes, range(5))):
        rng, dtype = np.random.default_rng(k), ["float32", "float64"][k % 2]
        inputs = {"costs": random_costs(rng, shape, kind).astype(dtype)}
        if k % 3:
            inputs["valid"] = rng.random((*shape[:-2], shape[-1])[k % 3 - 1 :] or shape[-1]) < 0.7
        yield Case(f"seed{k}", "linear_assignment", inputs, {}, dtype=dtype)


def threaded_cases():
    yield Case(
        "many",
        "linear_assignment",
        {"costs": floats(random_costs(np.random.default_rng(0), (24, 300, 40), 3))},
        {},
    )
