"""nms."""

import itertools
from dataclasses import replace

import numpy as np

from tests.cases.case import Case, Result, stated
from tests.cases.inputs import (
    BOXES,
    NAN,
    SUBNORMALS,
    floats,
    ints,
    ones,
    ramp,
    random_boxes,
)
from tests.families.family import Family
from tests.families.iou import deciding_iou
from tests.harness.client import RawCall, Typed
from tests.harness.lowering import NO_INDICES, op_and_attrs

THRESHOLDS = ("iou_threshold", "score_threshold")


def nms(
    boxes,
    scores,
    max_output_size,
    *,
    iou_threshold=0.5,
    score_threshold=-np.inf,
    classes=None,
    box_format="xyxy",
):
    classes = np.zeros(scores.shape, int) if classes is None else classes
    indices = np.full((*scores.shape[:-1], max_output_size), -1, np.int32)
    for image in np.ndindex(scores.shape[:-1]):
        left = np.argsort(-scores[image], kind="stable")
        left = left[scores[image][left] > scores.dtype.type(score_threshold)]
        for row in range(max_output_size):
            if not len(left):
                break
            indices[image][row], best, left = left[0], left[0], left[1:]
            iou = deciding_iou(boxes[image][best], boxes[image][left], box_format)
            rivals = classes[image][left] == classes[image][best]
            left = left[~(rivals & (iou > boxes.dtype.type(iou_threshold)))]
    return [indices, np.asarray((indices >= 0).sum(-1), np.int32)], {}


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


GOOD_CALLS = {
    "nms": {"boxes": BOXES, "scores": ones(2), "max_output_size": 3},
}
BAD_CALLS = {
    "nms": [
        ({"scores": ones(3)}, ValueError, "scores must have shape [N] with N = 2, got [3]"),
        ({"classes": ints([1])}, ValueError, "classes must have shape [N] with N = 2, got [1]"),
        ({"max_output_size": -1}, ValueError, "max_output_size must be a whole number from 0"),
        ({"iou_threshold": 50}, ValueError, "iou_threshold must be a number from 0 to 1, got 50"),
        ({"valid": ints([1, 1])}, TypeError, "valid must hold bools, got int32"),
        (
            {"valid": np.ones(2, bool), "scores": ones(1)},
            ValueError,
            "scores must have shape [N] with N = 2, got [1]",
        ),
    ],
}


def at_run_time(call, given):
    """Makes the thresholds inputs, if they are given."""
    if "iou_threshold" not in given:
        return call
    inputs = [*call.inputs, *(Typed(given[name], "float64") for name in THRESHOLDS)]
    attrs = {k: v for k, v in call.attrs.items() if k not in THRESHOLDS}
    return call._replace(op=f"{call.op}AtRunTime", inputs=inputs, attrs=attrs)


def as_raw_ops(case, run, second_order):
    class_aware, scores = "classes" in case.inputs, case.inputs["scores"]
    attrs = op_and_attrs(case)[1] | {"class_aware": class_aware}
    classes = Typed(case.inputs["classes"], "int64") if class_aware else NO_INDICES
    inputs = [Typed(case.inputs["boxes"], case.dtype), Typed(scores, scores.dtype.name), classes]
    return Result(run(at_run_time(RawCall("Nms", inputs, attrs, ["int32"] * 2), case.inputs)), {})


def fuzzed_limits(g):
    """Attributes, and at times thresholds to take their place."""
    attrs = {
        "max_output_size": g.length(),
        "iou_threshold": g.pick("0", "0.3", "1"),
        "score_threshold": g.pick("-inf", "-inf", "0", "5", "1e300"),
    }
    values = g.tensor([], "float64", 0, 1).array, g.tensor([], "float64").array
    return attrs, dict(zip(THRESHOLDS, values, strict=True)) if g.chance(0.4) else {}


def fuzz(g, run):
    box_format, numbers = g.box_format()
    boxes, _ = g.box_lists(g.box_type(), numbers)
    shape, (attrs, thresholds) = boxes.array.shape[:-1], fuzzed_limits(g)
    attrs |= {"class_aware": g.chance(0.5), "box_format": box_format}
    classes = g.tensor(shape if attrs["class_aware"] else [0], "int64")
    inputs = [boxes, g.tensor(shape, g.box_type()), classes]
    run(*at_run_time(RawCall("Nms", inputs, attrs, ["int32"] * 2), thresholds))


FAMILY = Family(
    references=[nms],
    edge_cases=[edge_cases, subnormal_cases],
    seeded_cases=[seeded_cases, round_cases],
    good_calls=GOOD_CALLS,
    bad_calls=BAD_CALLS,
    as_raw_ops=as_raw_ops,
    fuzz_rounds={fuzz: 2},
)
