"""multiclass_nms."""

import itertools
from dataclasses import replace

import numpy as np

from tests.cases.case import Case, Result, stated
from tests.cases.inputs import BOXES, INF, NAN, floats, ints, ones, ramp, random_boxes
from tests.families.family import Family
from tests.families.iou import deciding_iou
from tests.families.nms import at_run_time, fuzzed_limits
from tests.harness.client import RawCall, Typed
from tests.harness.lowering import op_and_attrs

METHODS = ("hard", "linear", "gaussian")


def lowered(scores, factor):
    """By soft NMS. -inf is out."""
    with np.errstate(all="ignore"):
        product, quotient = scores * factor, scores / factor
    is_left = np.where(scores > 0, product >= np.finfo(scores.dtype).tiny, factor > 0)
    return np.where(is_left, np.where(scores > 0, product, quotient), -np.inf)


def multiclass_nms(
    boxes,
    scores,
    max_output_size,
    *,
    iou_threshold=0.5,
    score_threshold=-np.inf,
    max_per_class=None,
    method="hard",
    sigma=0.5,
    box_format="xyxy",
):
    """Each class to its end, and then the best of all."""
    real, (*batch, _, classes) = scores.dtype.type, scores.shape
    least = real(score_threshold)
    most = min(max_output_size, max_output_size if max_per_class is None else max_per_class)
    if boxes.ndim == scores.ndim:
        boxes = np.broadcast_to(boxes[..., None, :], (*scores.shape, boxes.shape[-1]))

    def of_class(boxes, scores):
        left = np.flatnonzero(scores > least)
        scores = scores[left]
        while len(left):
            best = scores.argmax()
            yield scores[best], left[best]
            iou = np.nan_to_num(deciding_iou(boxes[left[best]], boxes[left], box_format)).astype(
                real
            )
            over = iou > real(iou_threshold)
            if method == "hard":
                scores = np.where(over, -np.inf, scores)
            else:
                factor = 1 - iou * over if method == "linear" else np.exp(-(iou**2) / real(sigma))
                scores = lowered(scores, factor)
            stays = (scores > least) & (left != left[best])
            left, scores = left[stays], scores[stays]

    shape = (*batch, max_output_size)
    found = [
        np.zeros((*shape, boxes.shape[-1]), real),
        np.zeros(shape, real),
        *np.full((2, *shape), -1, "i4"),
    ]
    for image in np.ndindex(*batch):
        kept = sorted(
            (-score, box, c)
            for c in range(classes)
            for score, box in itertools.islice(
                of_class(boxes[image][:, c], scores[image][:, c]), most
            )
        )
        for row, (score, box, c) in enumerate(kept[:max_output_size]):
            for column, value in zip(found, (boxes[image][box, c], -score, c, box), strict=True):
                column[image][row] = value
    return [*found, np.asarray((found[3] >= 0).sum(-1), np.int32)], {}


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


GOOD_CALLS = {"multiclass_nms": {"boxes": BOXES, "scores": ones(2, 3), "max_output_size": 3}}
BAD_CALLS = {
    "multiclass_nms": [
        (
            {"scores": ones(3, 3)},
            ValueError,
            "scores must have shape [N, C] with N = 2, got [3, 3]",
        ),
        ({"scores": ones(2)}, ValueError, "scores must have shape [N, C] with N = 2, got [2]"),
        ({"boxes": ones(2, 5, 4)}, ValueError, "scores must have shape [N, C] with N = 2, C = 5"),
        ({"scores": ones(1, 2, 3)}, ValueError, "boxes must have shape [B, N, 4], got [2, 4]"),
        ({"method": "soft"}, ValueError, "method must be one of 'hard', 'linear', 'gaussian'"),
        ({"sigma": 0}, ValueError, "sigma must be a number from 9.536743164e-07 to 1048576, got 0"),
        ({"max_output_size": -1}, ValueError, "max_output_size must be a whole number from 0"),
        ({"max_per_class": -1}, ValueError, "max_per_class must be a whole number from 0"),
        ({"valid": np.ones(3, bool)}, ValueError, "valid must have shape [N] with N = 2, got [3]"),
    ],
}


def raw_call(inputs, attrs, thresholds):
    real = inputs[0].dtype
    call = RawCall("MulticlassNms", inputs, attrs, [real, real, "int32", "int32", "int32"])
    return at_run_time(call, thresholds)


def as_raw_ops(case, run, second_order):
    inputs = [Typed(case.inputs[name], case.dtype) for name in ("boxes", "scores")]
    return Result(run(raw_call(inputs, op_and_attrs(case)[1], case.inputs)), {})


def fuzz(g, run):
    real, shape = g.box_type(), g.lengths(g.pick(2, 3))
    box_format, numbers = g.box_format()
    boxes = g.tensor([*shape[: len(shape) - g.chance(0.5)], numbers], real)
    attrs, thresholds = fuzzed_limits(g)
    attrs |= {
        "max_per_class": g.pick(2**24, g.length()),
        "method": g.pick(*METHODS),
        "sigma": g.scale(),
        "box_format": box_format,
    }
    run(*raw_call([boxes, g.tensor(shape, real)], attrs, thresholds))


FAMILY = Family(
    references=[multiclass_nms],
    edge_cases=[edge_cases],
    seeded_cases=[seeded_cases, long_cases],
    good_calls=GOOD_CALLS,
    bad_calls=BAD_CALLS,
    as_raw_ops=as_raw_ops,
    fuzz_rounds={fuzz: 3},
)
