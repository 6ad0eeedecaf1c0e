"""For each family, a round of calls: an op, then the ops of its derivatives.

`g` is a Generator, and `run(op, inputs, attrs, output_types)` gives an op's outputs.
"""

import math

import numpy as np

from tests.cases.seeded import CONVENTIONS, IOU_MODES, real_of
from tests.harness.client import Typed, attr_text


def region_attrs(g, op, levels, is_tiny):
    attrs = {"output_size": g.size(), "levels": levels}
    if "Align" in op:
        attrs |= {"sampling_ratio": g.pick(0, 0, 1, 2, 5), "aligned": g.chance(0.5)}
        if is_tiny and max(attrs["output_size"]) < 5 and g.chance(0.3):
            attrs["sampling_ratio"] = 256
    if op == "MultilevelRoiAlign":
        attrs["strides"] = attr_text([1.5**k for k in range(levels)])
        return attrs | {"canonical_size": g.scale(), "canonical_stride": g.scale()}
    attrs["spatial_scale"] = g.scale()
    if op != "RoiPool":
        attrs["mode"] = g.pick("avg", "max")
    if op.startswith("Ps"):
        attrs["group_size"] = [g.pick(1, 2, 3), g.pick(1, 2, 3)]
    if op == "PsRoiPool":
        attrs["convention"] = g.pick(*CONVENTIONS)
    return attrs


def region(g, run):
    op = g.pick("RoiAlign", "MultilevelRoiAlign", "PsRoiAlign", "RoiPool", "PsRoiPool")
    dtype, count = g.feature_type(), g.length()
    images, height, width, channels = g.lengths(4)
    levels = g.pick(1, 2, 3, 4) if op == "MultilevelRoiAlign" else 1
    attrs = region_attrs(g, op, levels, is_tiny=count * channels < 9)
    channels *= math.prod(attrs.get("group_size", []))
    sizes = [(height, width), *(g.lengths(2) for _ in range(levels - 1))]
    inputs = [g.tensor([images, *size, channels], dtype) for size in sizes]
    inputs += [g.tensor([count, 4], real_of(dtype)), g.tensor([count], "int64", -1, images)]

    is_max = op == "RoiPool" or attrs.get("mode") == "max"
    forward_attrs = attrs | {"return_argmax": is_max and g.chance(0.8)}
    pooled, found = run(op, inputs, forward_attrs, [dtype, "int32"])
    upstream = g.tensor(pooled.shape, dtype)
    argmax = g.pick(Typed(found, "int32"), g.tensor(found.shape, "int32", -1, height * width))
    run(op + "Grad", [*inputs, upstream, argmax], attrs, [dtype] * levels)
    if is_max:
        run(op + "AtArgmax", [*inputs, argmax], attrs, [dtype])
    elif op in ("RoiAlign", "MultilevelRoiAlign"):
        run(op + "BoxGrad", [*inputs, upstream], attrs, [real_of(dtype)])


def indices_from_column(g, run):
    rows = g.tensor([g.length(), 5], g.box_type())
    whole = rows._replace(array=rows.array.round())
    run("IndicesFromColumn", [whole], {"function": "roi_align"}, ["int64"])


def indices_from_counts(g, run):
    real, images = g.box_type(), g.length()
    counts = g.tensor([images], "int64", 0, 4)
    total = counts.array.clip(0, 4).sum()
    inputs = [g.tensor([images, 1, 1, 1], real), g.tensor([int(total), 4], real), counts]
    attrs = {"function": "roi_align", "source": g.pick("boxes_per_image", "rows", "one_image")}
    run("IndicesFromCounts", [*inputs, Typed(np.array(total), "int64")], attrs, ["int64"])


def iou(g, run):
    real, form = g.box_type(), g.pick("matrix", "paired", "ragged")
    first, second = g.box_lists(real)
    starts = g.tensor([0], "int64")
    if form == "paired":
        second = g.tensor(first.array.shape, real)
    if form == "ragged":
        first, second = g.tensor([g.length(), 4], real), g.tensor([*g.lengths(2), 4], real)
        starts = g.tensor(second.array.shape[:1], "int64", 0, len(first.array))
        if g.chance(0.8):
            starts.array.sort()
    attrs = {"mode": g.pick(*IOU_MODES), "offset": g.pick(0, 1)}
    attrs |= {"paired": form == "paired", "ragged": form == "ragged"}
    [overlaps] = run("BoxIou", [first, second, starts], attrs, [real])
    attrs["argument"] = g.pick("boxes1", "boxes2")
    run("BoxIouGrad", [first, second, starts, g.tensor(overlaps.shape, real)], attrs, [real])


def match_boxes(g, run):
    real = g.box_type()
    low, high = sorted(g.pick("0", "0.3", "0.5", "1") for _ in range(2))
    attrs = {"positive_threshold": high, "negative_threshold": low, "keep_best": g.chance(0.5)}
    run("MatchBoxes", g.box_lists(real), attrs, ["int32", real])


def nms(g, run):
    boxes, _ = g.box_lists(g.box_type())
    shape = boxes.array.shape[:-1]
    attrs = {
        "max_output_size": g.length(),
        "iou_threshold": g.pick("0", "0.3", "1"),
        "score_threshold": g.pick("-inf", "-inf", "0", "5", "1e300"),
        "class_aware": g.chance(0.5),
    }
    classes = g.tensor(shape if attrs["class_aware"] else [0], "int64")
    run("Nms", [boxes, g.tensor(shape, g.box_type()), classes], attrs, ["int32", "int32"])


def max_pool(g, run):
    dtype, shape, window = g.feature_type(), g.lengths(4), g.size()
    attrs = {
        "pool_size": window,
        "strides": g.size(),
        "padding": [g.random.randrange(min(n, 30)) for n in window],
        "same": g.chance(0.3),
        "ceil_mode": g.chance(0.5),
    }
    features = g.tensor(shape, dtype)
    values, _ = run("MaxPoolWithMask", [features], attrs, [dtype, "int32"])
    mask = g.tensor(values.shape, "int32", -1, shape[1] * shape[2])
    run("MaxPoolWithMaskGrad", [features, g.tensor(values.shape, dtype), mask], attrs, [dtype])
    run("MaxPoolWithMaskAtArgmax", [features, mask], attrs, [dtype])


def max_unpool(g, run):
    dtype, shape, size = g.feature_type(), g.lengths(4), g.lengths(2)
    mask = g.tensor(shape, "int32", -1, math.prod(size))
    run("MaxUnpool", [g.tensor(shape, dtype), mask, g.tensor([*size, 0], "float32")], {}, [dtype])
    run("MaxUnpoolGrad", [g.tensor([shape[0], *size, shape[3]], dtype), mask], {}, [dtype])


# How often each is drawn.
WEIGHTS = {
    region: 12,
    indices_from_column: 1,
    indices_from_counts: 2,
    iou: 4,
    match_boxes: 2,
    nms: 2,
    max_pool: 2,
    max_unpool: 2,
}
