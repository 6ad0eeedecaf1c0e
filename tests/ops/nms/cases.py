"""Inputs that broke other libraries, and random ones."""

import itertools
from dataclasses import replace

import numpy as np

from tests.support.case import Case, stated
from tests.support.inputs import NAN, SUBNORMALS, floats, ints, ramp, random_boxes
from tests.support.rotated import CW, WILD_ROTATED, draw_rotated


def edge_cases():
    inputs = {
        "boxes": floats([(0, 0, 2, 2), (0, 0, 2, 1), (0, 0, 2, 2), (5, 5, 6, 6)]),
        "scores": floats([1, 1, 1, NAN]),
    }
    yield stated("ties-and-nan", "nms", inputs, {"max_output_size": 3}, ints([0, 1, -1]), ints(2))
    yield Case("keep-none", "nms", inputs, {"max_output_size": 0})
    for k, (iou, score) in enumerate([(0.5, -np.inf), (0.4, 0), (1, 1)]):
        thresholds = {
            "iou_threshold": np.array(iou, float),
            "score_threshold": np.array(score, float),
        }
        yield Case(f"at-run-time{k}", "nms", inputs | thresholds, {"max_output_size": 3})
    # One box inside the other, with an IoU just above the threshold. Either may come first.
    for small, large, threshold in [(15, 16, 0.937), (7.99, 32, 0.2496), (1e-6, 1e9, 0)]:
        boxes = floats([(0, 0, small, 1), (0, 0, large, 1)])
        inputs = {"boxes": np.stack([boxes, boxes[::-1]]), "scores": floats([(2, 1), (2, 1)])}
        options = {"max_output_size": 2, "iou_threshold": threshold}
        yield stated(f"nested-{small}", "nms", inputs, options, ints([(0, -1)] * 2), ints([1, 1]))
    yield Case(
        "no-boxes", "nms", {"boxes": ramp(2, 0, 4), "scores": ramp(2, 0)}, {"max_output_size": 3}
    )


def subnormal_cases():
    for dtype, rising in SUBNORMALS.items():
        scored = {"boxes": np.arange(16, dtype=dtype).reshape(4, 4), "scores": rising}
        # Their IoU is subnormal.
        small, large = (2.0**-35, 2.0**35) if dtype == "float32" else (2.0**-260, 2.0**260)
        nested = {
            "boxes": np.array([(0, 0, small, small), (0, 0, large, large)], dtype),
            "scores": np.array([2, 1], dtype),
        }
        for suffix, inputs, options, kept in [
            ("", scored, {}, [0, 1, 2, 3]),
            ("-floor", scored, {"score_threshold": float(rising[0])}, []),
            ("-iou", nested, {"iou_threshold": 0}, [0, 1]),
        ]:
            name, options = f"subnormal-{dtype}{suffix}", {"max_output_size": 4, **options}
            results = ints(kept + [-1] * (4 - len(kept))), ints(len(kept))
            yield replace(stated(name, "nms", inputs, options, *results), dtype=dtype)
    inputs = {"boxes": np.arange(16.0).reshape(4, 4), "scores": SUBNORMALS["float32"]}
    options, results = {"max_output_size": 4}, (ints([0, 1, 2, 3]), ints(4))
    yield replace(stated("subnormal-mixed", "nms", inputs, options, *results), dtype="float64")


def seeded_cases():
    grid = itertools.product([(1,), (3, 70), (700,)], [5, 400], ["float32", "float64"])
    for k, (shape, most, dtype) in enumerate(grid):
        rng = np.random.default_rng(k)
        scores = rng.choice([*np.arange(-3, 20) / 10, -0.0, np.nan, np.inf, -np.inf], shape)
        inputs = {
            "boxes": random_boxes(rng, shape, 12, dtype).round(),
            "scores": scores.astype(["float32", "float64"][k // 2 % 2]),
        }
        if k % 3 == 1:
            inputs["classes"] = rng.choice([-5, 0, 2**40], shape)
        options = {
            "max_output_size": most,
            "iou_threshold": [0.5, 0.25, 0][k % 3],
            "score_threshold": [-np.inf, 0.1][k % 5 == 0],
        }
        yield Case(f"seed{k}", "nms", inputs, options, dtype=dtype)


def round_cases():
    """More boxes than a GPU takes in one round."""
    for k, (shape, most) in enumerate([((4500,), 4500), ((2, 2300), 1500), ((4200,), 900)]):
        rng, dtype = np.random.default_rng(k), ["float32", "float64"][k % 2]
        corners = rng.integers(0, [120, 400, 40][k], (*shape, 2))
        boxes = np.concatenate([corners, corners + rng.integers(4, 12, (*shape, 2))], -1)
        inputs = {"boxes": boxes.astype(dtype), "scores": rng.integers(0, 900, shape).astype(dtype)}
        options = {"max_output_size": most, "iou_threshold": 0.4, "score_threshold": 10}
        if k == 1:
            inputs["classes"] = rng.integers(0, 2, shape)
            inputs["scores"][1, 100:] = 0  # This image ends in the first round.
        yield Case(f"rounds{k}", "nms", inputs, options, dtype=dtype)
    # Each box would suppress the next, so every decision hangs on the one before.
    left = np.arange(2200, dtype=np.float32)[:, None]
    inputs = {
        "boxes": left * np.float32([1, 0, 1, 0]) + np.float32([0, 0, 4, 1]),
        "scores": -left[:, 0],
    }
    yield Case("chain", "nms", inputs, {"max_output_size": 1100})


def rotated_edge_cases():
    scored = {"boxes": WILD_ROTATED, "scores": -ramp(len(WILD_ROTATED))}
    yield Case("rotated-wild", "nms", scored, CW | {"max_output_size": 12, "iou_threshold": 0.1})


def rotated_cases():
    for k, (shape, threshold) in enumerate([((300,), 0.3), ((2, 70), 0), ((90,), 0.1)]):
        rng, dtype, boxes, options = draw_rotated(k)
        inputs = {"boxes": boxes(*shape), "scores": rng.random(shape, np.float32)}
        options |= {"max_output_size": 150, "iou_threshold": threshold}
        yield Case(f"rotated{k}", "nms", inputs, options, dtype=dtype)
    for k, (method, shape) in enumerate(
        [("hard", (2, 30, 3)), ("linear", (2, 30)), ("gaussian", (2, 280))]
    ):
        rng, dtype, boxes, options = draw_rotated(k)
        inputs = {"boxes": boxes(*shape), "scores": rng.random((*shape[:2], 3)).astype(dtype)}
        options |= {"max_output_size": 25, "iou_threshold": 0.1, "method": method}
        yield Case(f"rotated{k}", "multiclass_nms", inputs, options, dtype=dtype)


def threaded_cases():
    rng = np.random.default_rng(0)
    boxes = random_boxes(rng, (3, 700), 90)
    yield Case("many", "nms", {"boxes": boxes, "scores": boxes[..., 0]}, {"max_output_size": 300})
    inputs = {"boxes": boxes, "scores": rng.random((3, 700, 200), np.float32)}
    yield Case("many", "multiclass_nms", inputs, {"max_output_size": 200, "method": "gaussian"})
