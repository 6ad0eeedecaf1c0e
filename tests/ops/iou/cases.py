"""Inputs that broke other libraries, and random ones."""

import itertools

import numpy as np

from tests.ops.iou.reference import IOU_MODES
from tests.support.case import Case, stated
from tests.support.inputs import NAN, floats, ones, ramp, random_boxes, rotated_boxes
from tests.support.rotated import CCW, CW, RADIANS, WILD_ROTATED, draw_rotated

EMPTY_LISTS = [((0, 4), (3, 4)), ((2, 3, 4), (2, 0, 4)), ((0, 3, 4), (2, 4))]


def edge_cases():
    degenerate = floats([(0, 0, 0, 0), (5, 5, 1, 2)])
    zeros = np.zeros((2, 4), np.float32)
    with_nan = floats([(NAN, 0, 1, 1), (0.1, 0.2, 2.3, 2.4), (0, 0, 1, NAN)])
    for mode in IOU_MODES:
        inputs, options = (
            {"boxes1": degenerate, "boxes2": degenerate},
            {"mode": mode, "paired": True},
        )
        yield stated(
            f"zero-by-zero-{mode}",
            "box_iou",
            inputs,
            options,
            floats([0, 0]),
            boxes1=zeros,
            boxes2=zeros,
        )
        inputs = {"boxes1": with_nan, "boxes2": with_nan[:2] * 0.7 + 0.5}
        yield Case(f"nan-{mode}", "box_iou", inputs, {"mode": mode}, tuple(inputs))
    # Their centres are 30 x 20 apart, and the hull of the first and the second's centre is 40 x 25.
    inputs = {"boxes1": floats([(90, 95, 110, 105)]), "boxes2": floats([(140, 125, 120, 115)])}
    yield stated("negative-sides", "box_iou", inputs, {"mode": "diou"}, floats([[-1300 / 2225]]))
    inputs = inputs | {
        "boxes2": floats([(140, 125, 120, 115), (80, 97, 104, 91), (103, 90, 94, 101)])
    }
    for mode in ("diou", "ciou"):
        yield Case(f"negative-sides-{mode}", "box_iou", inputs, {"mode": mode}, tuple(inputs))
    for first, second in EMPTY_LISTS:
        name = "empty" + "".join(map(str, first + second))
        inputs = {"boxes1": ramp(*first), "boxes2": ramp(*second)}
        yield Case(name, "box_iou", inputs, {}, tuple(inputs))


def seeded_cases():
    shapes = {
        "plain": ((13,), (19,), {}),
        "narrow": ((70,), (3,), {"offset": 1}),
        "wide": ((2,), (1100,), {}),
        "tall": ((600,), (9,), {}),
        "shared": ((3, 5), (11,), {}),
        "first-shared": ((5,), (3, 11), {}),
        "batched": ((3, 21), (3, 6), {"offset": 1}),
        "long-shared": ((3, 300), (40,), {}),
        "paired": ((2, 19), (2, 19), {"paired": True}),
        "ragged-shared": ((23,), (9,), {"row_lengths": [3, 0, 20]}),
        "ragged-batched": ((90,), (5, 9), {"row_lengths": [0, 70, 0, 20, 0]}),
    }
    grid = itertools.product(shapes.items(), IOU_MODES)
    for k, ((name, (first, second, options)), mode) in enumerate(grid):
        rng, dtype = np.random.default_rng(k), ["float32", "float64"][k % 2]
        inputs = {
            "boxes1": random_boxes(rng, first, 50, dtype),
            "boxes2": random_boxes(rng, second, 50, dtype),
        }
        yield Case(
            f"{name}-{mode}", "box_iou", inputs, {"mode": mode, **options}, tuple(inputs), dtype
        )


def many_partners(rng, count, swapped):
    """One box's gradient is then a long sum of equal terms."""
    lists = [floats([(0.3, 0.1, 5.2, 4.7)]), np.tile(floats([(1, 1, 7, 8)]), (count, 1))]
    lists[1] += floats(rng.uniform(0, 0.5, 4))
    inputs = dict(zip(("boxes1", "boxes2"), lists[:: -1 if swapped else 1], strict=True))
    upstream = ones(*(len(x) for x in inputs.values()))
    wrt = ("boxes2" if swapped else "boxes1",)
    return Case(
        f"many-partners{swapped:d}",
        "box_iou",
        inputs,
        {"mode": "giou"},
        wrt,
        given_upstream=upstream,
        error=1e-5,
    )


def long_sum_cases():
    return [many_partners(np.random.default_rng(0), 20_000, swapped) for swapped in (False, True)]


def rotated_edge_cases():
    twin = floats([1007.35394, 1506.89307, 651.89233, 670.62256, -14.193781])
    for name, first, second, iou, options in [
        ("twins", twin, (1007.35394, 1506.8927, 651.89215, 670.6225, -14.193783), 1, CCW),
        ("touching", (0, 0, 2, 2, 0), (0, 2, 2, 2, 0), 0, CCW),
        ("collinear", (0, 0, 4, 2, 0), (1, 0, 4, 2, 0), 0.6, CCW),
        ("thin", (5, 9, 1e-6, 2000, 31), (0, 0, 300, 300, 7), 0, CCW),
        ("counterclockwise", (0, 0, 10, 2, 45), (3, 3, 10, 2, 45), 0, CCW),
        ("clockwise", (0, 0, 10, 2, 45), (3, 3, 10, 2, 45), 0.404234, CW),
    ]:
        inputs = {"boxes1": floats([first, second]), "boxes2": floats([second, first])}
        yield stated(
            f"rotated-{name}", "box_iou", inputs, options | {"paired": True}, floats([iou] * 2)
        )
    for box_format, mode in [(CW, "iou"), (RADIANS, "iof"), (RADIANS, "diou")]:
        options = box_format | {"mode": mode}
        inputs = {"boxes1": WILD_ROTATED, "boxes2": WILD_ROTATED[:2] * 0.9}
        yield Case(f"rotated-wild-{mode}", "box_iou", inputs, options, ("boxes2",))
        yield Case(
            f"rotated-nan-{mode}",
            "box_iou",
            inputs | {"boxes1": WILD_ROTATED[:9]},
            options,
            ("boxes1",),
        )
    twins = {"boxes1": WILD_ROTATED[:1], "boxes2": WILD_ROTATED[:1]}
    still = dict.fromkeys(twins, 0 * WILD_ROTATED[:1])
    yield stated("rotated-same", "box_iou", twins, CW | {"mode": "diou"}, ones(1, 1), **still)
    empty = {"boxes1": ramp(2, 0, 5), "boxes2": WILD_ROTATED}
    yield Case("rotated-empty", "box_iou", empty, CW, tuple(empty))


def rotated_cases():
    shapes = [
        ((13,), (19,), {}),
        ((2,), (300,), {}),
        ((3, 5), (11,), {}),
        ((2, 21), (2, 6), {}),
        ((2, 19), (2, 19), {"paired": True}),
        ((23,), (3, 4), {"row_lengths": [3, 0, 20]}),
        ((70,), (3,), {}),
    ]
    for k, (first, second, more) in enumerate(shapes):
        _, dtype, boxes, options = draw_rotated(k)
        inputs = {"boxes1": boxes(*first), "boxes2": boxes(*second)}
        options |= more | {"mode": ["iou", "diou", "iof"][k % 3]}
        yield Case(f"rotated{k}", "box_iou", inputs, options, tuple(inputs), dtype)


def threaded_cases():
    rng = np.random.default_rng(0)
    inputs = {"boxes1": random_boxes(rng, (3, 700), 90), "boxes2": random_boxes(rng, (1500,), 90)}
    yield Case("many", "box_iou", inputs, {"mode": "ciou"}, tuple(inputs))
    boxes = rotated_boxes(rng, (2, 300), 90, **RADIANS)
    inputs = {"boxes1": boxes, "boxes2": boxes[0] + 0.5}
    yield Case("rotated", "box_iou", inputs, RADIANS | {"mode": "diou"}, tuple(inputs))
