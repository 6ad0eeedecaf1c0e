"""box_iou."""

import itertools

import numpy as np

from tests.cases.case import Case, Result, stated
from tests.cases.formulas import slopes_by_coordinate
from tests.cases.inputs import (
    BOXES,
    NAN,
    floats,
    ones,
    ramp,
    random_boxes,
)
from tests.cases.polygons import rotated_overlap
from tests.families.family import Family
from tests.harness.client import RawCall, Typed
from tests.harness.lowering import NO_INDICES, op_and_attrs

IOU_MODES = ("iou", "iof", "giou", "diou", "ciou")
EMPTY_LISTS = [((0, 4), (3, 4)), ((2, 3, 4), (2, 0, 4)), ((0, 3, 4), (2, 4))]


def divide(numerator, denominator):
    return numerator / np.where(denominator == 0, 1, denominator)


def overlap(a, b, mode="iou", offset=0, ciou_weight=None):
    """Of boxes that broadcast. Also returns the weight of `ciou`, to be held constant."""

    def sides(near, far):
        return np.maximum(far - near + offset, 0)

    def collapsed(boxes):
        """A negative side shrinks to nothing at the centre."""
        near, far = boxes[..., :2], boxes[..., 2:] + offset
        near, far = (np.where(far < near, (near + far) / 2, edge) for edge in (near, far))
        return np.concatenate([near, far - offset], -1)

    if mode in ("diou", "ciou"):
        a, b = collapsed(a), collapsed(b)
    size_a, size_b = sides(a[..., :2], a[..., 2:]), sides(b[..., :2], b[..., 2:])
    inner = sides(np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]).prod(-1)
    hull = sides(np.minimum(a, b)[..., :2], np.maximum(a, b)[..., 2:])
    union = size_a.prod(-1) + size_b.prod(-1) - inner
    iou = divide(inner, union)
    if mode == "iou":
        return iou, None
    if mode == "iof":
        return divide(inner, size_a.prod(-1)), None
    if mode == "giou":
        return iou - divide(hull.prod(-1) - union, hull.prod(-1)), None
    between = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    diagonal = (hull**2).sum(-1)
    diou = iou - divide((between**2).sum(-1), diagonal)
    if mode == "diou":
        return diou, None
    angle_a, angle_b = (np.arctan2(size[..., 0], size[..., 1]) for size in (size_a, size_b))
    misfit = 4 / np.pi**2 * (angle_a - angle_b) ** 2
    weight = divide(misfit, 1 - iou + misfit) if ciou_weight is None else ciou_weight
    return diou - weight * misfit, weight


def deciding_iou(a, b, box_format):
    """That of polygons is rounded, so that what should tie does."""
    if box_format == "xyxy":
        return overlap(a, b)[0]
    return rotated_overlap(a, b, "iou", box_format).round(11)


def box_iou(
    boxes1, boxes2, *, mode="iou", paired=False, offset=0, box_format="xyxy", row_lengths=None
):
    """With `row_lengths`, `boxes1` and the result are the values of ragged tensors."""
    images = None if row_lengths is None else np.repeat(np.arange(len(row_lengths)), row_lengths)

    def compare(a, b, weight=None):
        a, b = a.astype(np.float64), b.astype(np.float64)
        if not paired:
            a = a[..., None, :]
            b = b[images] if images is not None and b.ndim == 3 else b[..., None, :, :]
        if box_format != "xyxy":
            return rotated_overlap(a, b, mode, box_format), None
        return overlap(a, b, mode, offset, weight)

    values, weight = compare(boxes1, boxes2)

    def sum_to(boxes, losses, partner_axis):
        losses = np.nan_to_num(losses)
        if paired:
            return losses
        if images is not None and boxes.ndim == 3:
            return np.stack([losses[images == b].sum(0) for b in range(len(boxes))])
        losses = losses.sum(partner_axis)
        return losses.sum(0) if losses.ndim == boxes.ndim else losses

    return [values], {
        "boxes1": lambda upstream: slopes_by_coordinate(
            lambda a: sum_to(a, compare(a, boxes2, weight)[0] * upstream, -1), boxes1
        ),
        "boxes2": lambda upstream: slopes_by_coordinate(
            lambda b: sum_to(b, compare(boxes1, b, weight)[0] * upstream, -2), boxes2
        ),
    }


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


GOOD_CALLS = {
    "box_iou": {"boxes1": BOXES, "boxes2": BOXES},
}
TURNED = {"boxes1": ones(2, 5), "boxes2": ones(2, 5), "box_format": "rotated_radians_cw"}
BAD_CALLS = {
    "box_iou": [
        ({"boxes2": ones(2, 6)}, ValueError, "boxes2 must have shape [M, 4], got [2, 6]"),
        (
            {"boxes2": ones(2, 3), "box_format": "xywh"},
            ValueError,
            "boxes2 must have shape [..., 4]",
        ),
        (
            {"boxes1": ones(2, 1, 4), "boxes2": ones(3, 1, 4)},
            ValueError,
            "with B = 2, got [3, 1, 4]",
        ),
        ({"boxes2": ones(3, 4), "paired": True}, ValueError, "with N = 2, got [3, 4]"),
        ({"mode": "eiou"}, ValueError, "mode must be one of"),
        ({"offset": 2}, ValueError, "offset must be a whole number from 0 to 1, got 2"),
        ({"offset": 1, "box_format": "rel_xyxy"}, ValueError, "offset must be 0 with a relative"),
        (TURNED | {"mode": "ciou"}, ValueError, "'iof' or 'diou' with a rotated box_format"),
        (TURNED | {"offset": 1}, ValueError, "offset must be 0 with a rotated box_format, got 1"),
        (TURNED | {"boxes1": ones(2, 6)}, ValueError, "boxes1 must have shape [N, 5], got [2, 6]"),
    ],
}


def as_raw_ops(case, run, second_order):
    _, attrs = op_and_attrs(case)
    lengths = case.options.get("row_lengths")
    attrs["ragged"] = lengths is not None and case.inputs["boxes2"].ndim == 3
    starts = Typed(np.cumsum(lengths) - lengths, "int64") if attrs["ragged"] else NO_INDICES
    inputs = [*(Typed(case.inputs[name], case.dtype) for name in ("boxes1", "boxes2")), starts]
    outputs, gradients = run(RawCall("BoxIou", inputs, attrs, [case.dtype])), {}
    for name in case.wrt:
        with_upstream = [*inputs, Typed(case.upstream, case.dtype)]
        [gradients[name]] = run(
            RawCall("BoxIouGrad", with_upstream, attrs | {"argument": name}, [case.dtype])
        )
    return Result(outputs, gradients)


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


def fuzz_long_sums(g, run):
    case = many_partners(g.rng, g.random.randint(300, 60_000), g.chance(0.5))
    case.check(as_raw_ops(case, lambda call: run(*call), False))


def fuzz(g, run):
    real, form = g.box_type(), g.pick("matrix", "paired", "ragged")
    box_format, numbers = g.box_format()
    first, second = g.box_lists(real, numbers)
    starts = g.tensor([0], "int64")
    if form == "paired":
        second = g.tensor(first.array.shape, real)
    if form == "ragged":
        first, second = (
            g.tensor([g.length(), numbers], real),
            g.tensor([*g.lengths(2), numbers], real),
        )
        starts = g.tensor(second.array.shape[:1], "int64", 0, len(first.array))
        if g.chance(0.8):
            starts.array.sort()
    attrs = {"mode": g.pick(*IOU_MODES), "offset": g.pick(0, 1)}
    if numbers == 5 and g.chance(0.9):
        attrs = {"mode": g.pick("iou", "iof", "diou"), "offset": 0}
    attrs |= {"box_format": box_format, "paired": form == "paired", "ragged": form == "ragged"}
    [overlaps] = run("BoxIou", [first, second, starts], attrs, [real])
    attrs["argument"] = g.pick("boxes1", "boxes2")
    run("BoxIouGrad", [first, second, starts, g.tensor(overlaps.shape, real)], attrs, [real])


FAMILY = Family(
    references=[box_iou],
    edge_cases=[edge_cases, long_sum_cases],
    seeded_cases=[seeded_cases],
    good_calls=GOOD_CALLS,
    bad_calls=BAD_CALLS,
    as_raw_ops=as_raw_ops,
    fuzz_rounds={fuzz: 4, fuzz_long_sums: 0.03},
)
