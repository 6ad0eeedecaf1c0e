"""The cases of multiclass_nms."""

import itertools
from dataclasses import replace

import numpy as np

from tests.ops.nms.reference import METHODS
from tests.support.case import Case, stated
from tests.support.inputs import INF, NAN, floats, ints, ramp, random_boxes
from tests.support.rotated import draw_rotated


def edge_cases():
    name = "multiclass_nms"
    inputs = {"boxes": floats([(0, 0, 10, 10), (0, 0, 10, 8)]), "scores": floats([[0.9], [0.8]])}
    for method, final in [("gaussian", 0.2224), ("linear", 0.16)]:
        results = inputs["boxes"], floats([0.9, final]), ints([0, 0]), ints([0, 1]), ints(2)
        options = {"max_output_size": 2, "method": method}
        yield stated(f"final-scores-{method}", name, inputs, options, *results)

    apart = floats([(0, 0, 10, 10), (0, 0, 10, 6), (20, 20, 30, 30)])
    logits = {"boxes": apart, "scores": floats([[-0.2], [-1], [-0.5]])}
    for method, final in [("gaussian", -2.0544), ("linear", -2.5)]:
        results = apart[[0, 2, 1]], floats([-0.2, -0.5, final]), ints([0] * 3), ints([0, 2, 1])
        options = {"max_output_size": 3, "method": method, "score_threshold": -3}
        yield stated(f"logits-{method}", name, logits, options, *results, ints(3))

    boxes = [
        (0, 0, 2, 2),
        (0, 0, 2, 2),
        (NAN, 0, 2, 2),
        (2, 2, 0, 0),
        (0, 0, 1e9, 1e9),
        (0, 0, 2, 1),
    ]
    scores = [(INF, 1), (INF, 1), (1, NAN), (1, 0), (-1, 1), (1, -INF)]
    hostile = {"boxes": floats(boxes), "scores": floats(scores)}
    for method in METHODS:
        yield Case(f"hostile-{method}", name, hostile, {"max_output_size": 13, "method": method})
        thresholds = {"iou_threshold": np.array(0.3), "score_threshold": np.array(0.5)}
        options = {"max_output_size": 5, "method": method}
        yield Case(f"at-run-time-{method}", name, hostile | thresholds, options)
    yield Case("keep-none", name, inputs, {"max_output_size": 0})
    yield Case("none-of-a-class", name, inputs, {"max_output_size": 2, "max_per_class": 0})
    for shape, method in [((2, 0, 3), "hard"), ((2, 3, 0), "linear"), ((0, 3, 2), "hard")]:
        empty = {"boxes": ramp(*shape[:2], 4), "scores": ramp(*shape)}
        yield Case(f"empty{shape}", name, empty, {"max_output_size": 3, "method": method})
    # The factor, e^-64, is right to its last digits.
    options = {"max_output_size": 2, "method": "gaussian", "sigma": 0.01}
    for dtype, error in [("float32", 2e-5), ("float64", 1e-13)]:
        typed = {key: array.astype(dtype) for key, array in inputs.items()}
        yield Case(f"narrow-{dtype}", name, typed, options, dtype=dtype, error=error)


def tied_case(seed, shape, extent, **options):
    """Few scores and whole coordinates, so that both scores and overlaps tie."""
    rng, dtype = np.random.default_rng(seed), ["float32", "float64"][seed % 2]
    boxes = random_boxes(rng, shape[: len(shape) - seed // 2 % 2], extent, dtype).round()
    scores = rng.choice([*np.arange(-2, 9) / 8, NAN], shape).astype(dtype)
    inputs = {"boxes": boxes, "scores": scores}
    return Case(f"seed{seed}", "multiclass_nms", inputs, options, dtype=dtype)


def seeded_cases():
    grid = itertools.product([(1, 1), (2, 40, 3), (90, 7), (3, 300)], METHODS)
    for k, (shape, method) in enumerate(grid):
        options = {
            "max_output_size": [30, 9][k % 2],
            "method": method,
            "iou_threshold": [0.5, 0.25, 0, 0.5][k % 4],
            "score_threshold": [-INF, 0.25][k % 5 == 0],
            "max_per_class": [None, 3][k // 2 % 3 == 1],
        }
        yield tied_case(k, shape, 12, **options)


def long_cases():
    """The search comes to only some of the scores, or to far more than its result has room for."""
    yield tied_case(12, (2, 900, 8), 40, max_output_size=20)
    yield tied_case(13, (700, 4), 60, max_output_size=400, max_per_class=90)
    for seed, method in [(14, "hard"), (18, "gaussian")]:
        case = tied_case(seed, (1000, 19), 40, max_output_size=24, method=method)
        case.inputs["boxes"][:-12] = (0, 0, 9, 9)
        case.inputs["scores"][:-12] = np.linspace(2, 3, 988)[:, None]
        case.inputs["scores"][:, 2:] /= 1 if method == "hard" else 4
        yield replace(case, name=f"deep-{method}")


def agnostic_cases():
    options = {"max_output_size": 20, "class_agnostic": True}
    for seed, (method, shape) in enumerate(
        itertools.product(METHODS, [(2, 40, 3), (30, 19), (2, 9, 1), (2, 0, 3), (2, 3, 0)])
    ):
        yield replace(tied_case(seed, shape, 30, method=method, **options), name=f"agnostic{seed}")
    rng, dtype, boxes, rotated = draw_rotated(0)
    inputs = {"boxes": boxes(2, 30, 3), "scores": rng.random((2, 30, 3)).astype(dtype)}
    yield Case("agnostic-rotated", "multiclass_nms", inputs, options | rotated, dtype=dtype)
