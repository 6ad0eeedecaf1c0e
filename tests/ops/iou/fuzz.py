"""Random calls of the ops, and how to check their results."""

import dataclasses

import numpy as np

from tests.fuzz.oracles import is_tame, options_of
from tests.ops.iou.cases import many_partners
from tests.ops.iou.raw_ops import as_raw_ops
from tests.ops.iou.reference import IOU_MODES, box_iou
from tf_roi_ops._ops.iou import native, portable

BACK_ENDS = native, portable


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


ROUNDS = {fuzz: 4, fuzz_long_sums: 0.03}


def on_back_end(call):
    if call.op == "BoxIou":
        options, is_ragged = options_of(call), call.attrs["ragged"]
        return lambda backend, *xs: backend.box_iou(*xs[:2], xs[2] if is_ragged else None, options)


def expected(call, inputs):
    if call.op != "BoxIou" or call.attrs["ragged"] or not all(map(is_tame, inputs[:2])):
        return None
    options = options_of(call)
    if options.is_rotated:  # A thin box loses more digits than the comparison allows.
        sides = np.concatenate([x[..., 2:4].ravel() for x in inputs[:2]])
        if sides.max(initial=0) > 1000 * sides.min(initial=np.inf, where=sides > 0):
            return None
    boxes = inputs[:2]
    if options.offset:  # It is added in the boxes' type, and float32 has no odd numbers past 2^24.
        boxes = [x + np.array([0, 0, 1, 1], x.dtype) for x in boxes]
    return box_iou(*boxes, **dataclasses.asdict(options) | {"offset": 0})[0]
