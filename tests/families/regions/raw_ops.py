"""Cases and rounds of fuzzing, as calls of the raw ops."""

import math

import numpy as np

from tests.cases.case import Case, Result, rounded
from tests.cases.inputs import (
    real_of,
)
from tests.families.regions.seeded import CONVENTIONS
from tests.harness.client import RawCall, Typed, attr_text
from tests.harness.lowering import check_reread, op_and_attrs


def flat_boxes(case, run, first_map):
    real = "float64" if case.dtype == "float64" else "float32"
    boxes, function = case.inputs["boxes"], {"function": case.function}
    numbers = 4 + ("box_format" in case.options)
    flat = Typed(boxes[..., -numbers:].reshape(-1, numbers), real)
    if "batch_indices" in case.inputs:
        return flat, Typed(case.inputs["batch_indices"], "int64")
    if boxes.shape[-1] > numbers:
        call = RawCall("IndicesFromColumn", [Typed(boxes[:, :5], real)], function, ["int64"])
    else:
        counts = [len(boxes)] if boxes.ndim == 2 else [boxes.shape[1]] * len(boxes)
        counts = Typed(case.inputs.get("boxes_per_image", counts), "int64")
        inputs = [
            first_map,
            Typed(flat.array[:, :4], real),
            counts,
            Typed(len(flat.array), "int64"),
        ]
        call = RawCall("IndicesFromCounts", inputs, {"source": "rows", **function}, ["int64"])
    return flat, Typed(run(call)[0], "int64")


def as_raw_ops(case, run, second_order):
    op, attrs = op_and_attrs(case)
    features = case.inputs["features"]
    is_pyramid = isinstance(features, list)
    is_bytes = not is_pyramid and features.dtype == np.uint8
    maps = [
        Typed(x, "uint8" if is_bytes else case.dtype)
        for x in (features if is_pyramid else [features])
    ]
    boxes, indices = flat_boxes(case, run, maps[0])
    attrs["levels"] = len(maps)
    return_argmax = attrs.pop("return_argmax", False)
    is_max = op == "RoiPool" or attrs.get("mode") == "max"

    def call(role, extra_inputs, output_types, **extra_attrs):
        inputs = [*maps, boxes, indices, *extra_inputs]
        return run(RawCall(op + role, inputs, attrs | extra_attrs, output_types))

    def forward(return_argmax):
        if is_bytes:
            return call("OfBytes", [], [case.dtype, "int32"])
        return call("", [], [case.dtype, "int32"], return_argmax=return_argmax, as_gradient=False)

    values, argmax = forward(return_argmax)
    outputs = [values, argmax] if return_argmax else [values]
    gradients = {}
    if case.wrt:
        upstream = Typed(case.upstream.reshape(values.shape), case.dtype)
        if is_max and not return_argmax:
            argmax = forward(True)[1]
        of_maps = call("Grad", [upstream, Typed(argmax, "int32")], [case.dtype] * len(maps))
        gradients["features"] = of_maps if is_pyramid else of_maps[0]
        if is_max and second_order:
            check_reread(call("AtArgmax", [Typed(argmax, "int32")], [case.dtype])[0], values)
    leading = case.inputs["boxes"].shape[:-1]
    if "boxes" in case.wrt:
        gradients["boxes"] = call("BoxGrad", [upstream], [boxes.dtype])[0].reshape(*leading, 4)
    return Result([x.reshape(*leading, *x.shape[1:]) for x in outputs], gradients)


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


def at_times_rotated(g, op, attrs):
    """The op, its attributes, and how many numbers its boxes have."""
    box_format, numbers = g.box_format()
    if numbers == 4 or op.startswith(("Ps", "RoiPool")):
        return op, attrs, 4
    mode = {"mode": "avg"} if "mode" in attrs and g.chance(0.9) else {}
    ratio = {"sampling_ratio": min(attrs["sampling_ratio"], 12)}  # Every sample costs.
    return f"Rotated{op}", attrs | mode | ratio | {"box_format": box_format}, 5


def fuzz(g, run):
    op = g.pick("RoiAlign", "MultilevelRoiAlign", "PsRoiAlign", "RoiPool", "PsRoiPool")
    dtype, count = g.feature_type(), g.length()
    images, height, width, channels = g.lengths(4)
    levels = g.pick(1, 2, 3, 4) if op == "MultilevelRoiAlign" else 1
    attrs = region_attrs(g, op, levels, is_tiny=count * channels < 9)
    op, attrs, numbers = at_times_rotated(g, op, attrs)
    channels *= math.prod(attrs.get("group_size", []))
    sizes = [(height, width), *(g.lengths(2) for _ in range(levels - 1))]
    inputs = [g.tensor([images, *size, channels], dtype) for size in sizes]
    inputs += [g.tensor([count, numbers], real_of(dtype)), g.tensor([count], "int64", -1, images)]

    is_max = op == "RoiPool" or attrs.get("mode") == "max"
    forward_attrs = attrs | {"return_argmax": is_max and g.chance(0.8), "as_gradient": False}
    pooled, found = run(op, inputs, forward_attrs, [dtype, "int32"])
    upstream = g.tensor(pooled.shape, dtype)
    argmax = g.pick(Typed(found, "int32"), g.tensor(found.shape, "int32", -1, height * width))
    run(op + "Grad", [*inputs, upstream, argmax], attrs, [dtype] * levels)
    if is_max:
        run(op + "AtArgmax", [*inputs, argmax], attrs, [dtype])
    elif op in ("RoiAlign", "MultilevelRoiAlign"):
        run(op + "BoxGrad", [*inputs, upstream], attrs, [real_of(dtype)])


def fuzz_bytes(g, run):
    shape, count = g.lengths(4), g.length()
    op, attrs, numbers = at_times_rotated(g, "RoiAlign", region_attrs(g, "RoiAlign", 1, False))
    photographs = Typed(g.tensor(shape, "int32", 0, 256).array.astype(np.uint8), "uint8")
    inputs = [
        photographs,
        g.tensor([count, numbers], "float32"),
        g.tensor([count], "int64", -1, shape[0]),
    ]
    run(f"{op}OfBytes", inputs, attrs, ["float32", "int32"])


def fuzz_long_bins(g, run):
    """Values of one sign, as errors in those do not cancel."""
    height, width = g.rng.integers(100, 500, 2).tolist()
    function, dtype = g.pick("roi_align", "ps_roi_align", "ps_roi_pool"), g.feature_type()
    values = g.rng.uniform(1, g.pick(1, 2), (1, height, width, g.pick(1, 2, 3))) * g.pick(0.1, 1)
    box = np.array([[0, 0, width, height]]) + g.rng.uniform(-9, 9, 4)
    inputs = {
        "features": rounded(values, dtype),
        "boxes": box.astype(real_of(dtype)),
        "batch_indices": np.zeros(1, int),
    }
    case = Case("long", function, inputs, {"output_size": 1}, dtype=dtype)
    case.error = 1e-5 if dtype == "float32" else None
    case.check(as_raw_ops(case, lambda call: run(*call), False))


def fuzz_column(g, run):
    rows = g.tensor([g.length(), 5], g.box_type())
    whole = rows._replace(array=rows.array.round())
    run("IndicesFromColumn", [whole], {"function": "roi_align"}, ["int64"])


def fuzz_counts(g, run):
    real, images = g.box_type(), g.length()
    counts = g.tensor([images], "int64", 0, 4)
    total = counts.array.clip(0, 4).sum()
    inputs = [g.tensor([images, 1, 1, 1], real), g.tensor([int(total), 4], real), counts]
    attrs = {"function": "roi_align", "source": g.pick("boxes_per_image", "rows", "one_image")}
    run("IndicesFromCounts", [*inputs, Typed(np.array(total), "int64")], attrs, ["int64"])
