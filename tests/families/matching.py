"""match_boxes."""

import itertools

import numpy as np

from tests.cases.case import Case, Result, stated
from tests.cases.inputs import (
    BOXES,
    NAN,
    floats,
    ints,
    ramp,
    random_boxes,
)
from tests.families.family import Family
from tests.families.iou import EMPTY_LISTS, deciding_iou
from tests.harness.client import RawCall, Typed
from tests.harness.lowering import op_and_attrs


def match_boxes(
    boxes,
    targets,
    *,
    positive_threshold=0.5,
    negative_threshold=None,
    keep_best=False,
    box_format="xyxy",
):
    if negative_threshold is None:
        negative_threshold = min(positive_threshold, 0.5)
    real = boxes.dtype.type
    has_nan, target_has_nan = (
        np.isnan(x).any(-1) | np.isinf(x[..., 4:]).any(-1) for x in (boxes, targets)
    )
    sides = targets[..., 2:4] > (targets[..., :2] if box_format == "xyxy" else 0)
    boxes_or_zeros = np.where(has_nan[..., None], 0, boxes)
    matrix = np.where(
        (sides.all(-1) & ~target_has_nan)[..., None, :],
        deciding_iou(boxes_or_zeros[..., None, :], targets[..., None, :, :], box_format),
        -1,
    )
    # A first column stands for no target.
    padded = np.concatenate([np.full((*matrix.shape[:-1], 1), -1, real), matrix], -1)
    best, target = padded.max(-1), padded.argmax(-1) - 1
    indices = np.where(best < real(negative_threshold), -1, -2)
    positive = best >= real(positive_threshold)
    if keep_best:
        positive |= np.any((matrix == matrix.max(-2, keepdims=True, initial=0)) & (matrix > 0), -1)
    indices = np.where(has_nan, -2, np.where(positive, target, indices))
    return [indices.astype(np.int32), np.where(has_nan, np.nan, np.maximum(best, 0))], {}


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


GOOD_CALLS = {
    "match_boxes": {"boxes": BOXES, "targets": BOXES},
}
BAD_CALLS = {
    "match_boxes": [
        (
            {"negative_threshold": 0.7},
            ValueError,
            "must not be above positive_threshold, got 0.7 and 0.5",
        ),
        ({"valid": np.ones(3, bool)}, ValueError, "valid must have shape [N] with N = 2, got [3]"),
    ],
}


def as_raw_ops(case, run, second_order):
    _, attrs = op_and_attrs(case)
    inputs = [Typed(case.inputs[name], case.dtype) for name in ("boxes", "targets")]
    return Result(run(RawCall("MatchBoxes", inputs, attrs, ["int32", case.dtype])), {})


def fuzz(g, run):
    real = g.box_type()
    low, high = sorted(g.pick("0", "0.3", "0.5", "1") for _ in range(2))
    attrs = {"positive_threshold": high, "negative_threshold": low, "keep_best": g.chance(0.5)}
    attrs["box_format"], numbers = g.box_format()
    run("MatchBoxes", g.box_lists(real, numbers), attrs, ["int32", real])


FAMILY = Family(
    references=[match_boxes],
    edge_cases=[edge_cases],
    seeded_cases=[seeded_cases],
    good_calls=GOOD_CALLS,
    bad_calls=BAD_CALLS,
    as_raw_ops=as_raw_ops,
    fuzz_rounds={fuzz: 2},
)
