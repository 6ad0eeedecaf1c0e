"""Inputs that broke other libraries, and random ones."""

import itertools

import numpy as np

from tests.ops.iou.cases import EMPTY_LISTS
from tests.support.case import Case, stated
from tests.support.inputs import NAN, floats, ints, ramp, random_boxes
from tests.support.rotated import CW, RADIANS, WILD_ROTATED, draw_rotated


def edge_cases():
    for first, second in EMPTY_LISTS:
        name = "empty" + "".join(map(str, first + second))
        inputs = {"boxes": ramp(*first), "targets": ramp(*second)}
        yield Case(name, "match_boxes", inputs, {"keep_best": True})

    inputs = {
        "boxes": floats([(0, 0, 2, 2), (NAN, 0, 2, 2), (7, 7, 9, 9)]),
        "targets": floats([(0, 0, 0, 0), (NAN, 0, 2, 2), (0, 0, 2, 1)]),
    }
    options = {"positive_threshold": 0, "negative_threshold": 0, "keep_best": True}
    yield stated(
        "padding-and-nan", "match_boxes", inputs, options, ints([2, -2, 2]), floats([0.5, NAN, 0])
    )
    for count in (0, 1):
        inputs = {"boxes": inputs["boxes"], "targets": np.zeros((count, 4), np.float32)}
        yield stated(
            f"nan-beside-{count}-targets",
            "match_boxes",
            inputs,
            {},
            ints([-1, -2, -1]),
            floats([0, NAN, 0]),
        )
    inputs = {"boxes": floats([(0, 0, 10, 1), (0, 0, 10, 4)]), "targets": floats([(0, 0, 10, 10)])}
    yield stated(
        "low-threshold",
        "match_boxes",
        inputs,
        {"positive_threshold": 0.3},
        ints([-1, 0]),
        floats([0.1, 0.4]),
    )
    # A subnormal threshold counts as 0, so an IoU of 0 is not below it.
    inputs = {"boxes": floats([(0, 0, 1, 1)]), "targets": floats([(5, 5, 6, 6)])}
    for side, index in [("negative", -2), ("positive", 0)]:
        options = {f"{side}_threshold": 1e-45}
        yield stated(
            f"subnormal-{side}", "match_boxes", inputs, options, ints([index]), floats([0])
        )


def seeded_cases():
    shapes = [((700,), (5,)), ((2, 40), (2, 530)), ((90,), (3, 7)), ((2, 33), (4,))]
    grid = itertools.product(shapes, [False, True], ["float32", "float64"])
    for k, ((first, second), keep_best, dtype) in enumerate(grid):
        rng = np.random.default_rng(k)
        # Whole coordinates, for exact ties.
        inputs = {
            "boxes": random_boxes(rng, first, 12, dtype).round(),
            "targets": random_boxes(rng, second, 12, dtype).round(),
        }
        options = {"positive_threshold": 0.5, "negative_threshold": 0.25, "keep_best": keep_best}
        yield Case(f"seed{k}", "match_boxes", inputs, options, dtype=dtype)


def rotated_edge_cases():
    yield Case(
        "rotated-wild",
        "match_boxes",
        {"boxes": WILD_ROTATED, "targets": WILD_ROTATED[::-1]},
        RADIANS,
    )
    # Equal anchors around one target tie exactly, so each is its best.
    anchors = floats([(x, 0.3, 20, 9, angle) for x in (0.1, 1.7) for angle in (11, 23)])
    inputs = {"boxes": anchors, "targets": floats([(1, 1, 3, 2, 70)])}
    yield Case("rotated-ties", "match_boxes", inputs, CW | {"keep_best": True})


def rotated_cases():
    for k, (first, second) in enumerate([((600,), (5,)), ((2, 9), (2, 530)), ((40,), (3, 7))]):
        _, dtype, boxes, options = draw_rotated(k)
        options |= {"positive_threshold": 0.4, "negative_threshold": 0.1, "keep_best": k != 1}
        inputs = {"boxes": boxes(*first), "targets": boxes(*second)}
        yield Case(f"rotated{k}", "match_boxes", inputs, options, dtype=dtype)


def threaded_cases():
    rng = np.random.default_rng(0)
    inputs = {"boxes": random_boxes(rng, (3, 700), 90), "targets": random_boxes(rng, (1500,), 90)}
    yield Case("many", "match_boxes", inputs, {"keep_best": True})
