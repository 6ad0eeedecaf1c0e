"""Random calls of the ops, and how to check their results."""

import dataclasses
import math

import numpy as np

from tests.fuzz.oracles import (
    LONGEST_SIDE,
    MOST_BINS,
    MOST_STEPS,
    has_small_maps,
    largest_finite,
    options_of,
)
from tests.harness.client import Typed, attr_text
from tests.ops import REFERENCES
from tests.ops.roi.cases import CONVENTIONS
from tests.ops.roi.raw_ops import as_raw_ops
from tests.support.case import Case, rounded
from tests.support.inputs import real_of
from tf_roi_ops._ops.roi import native, portable
from tf_roi_ops._ops.roi.options import SampledOptions

BACK_ENDS = native, portable


def region_attrs(g, op, levels, is_tiny):
    attrs = {"output_size": g.size(), "levels": levels}
    if "Align" in op:
        attrs |= {"sampling_ratio": g.pick(0, 0, 1, 2, 5), "aligned": g.chance(0.5)}
        if is_tiny and max(attrs["output_size"]) < 5 and g.chance(0.3):
            attrs["sampling_ratio"] = 256
    if op == "MultilevelRoiAlign":
        attrs["strides"] = attr_text([1.5**k for k in range(levels)])
        attrs["check_strides"] = g.chance(0.2)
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
    forward_attrs = attrs | {"return_argmax": is_max and g.chance(0.6), "as_gradient": False}
    pooled, found = run(op, inputs, forward_attrs, [dtype, "int32"])
    upstream = g.tensor(pooled.shape, dtype)
    argmax = g.pick(Typed(found, "int32"), g.tensor(found.shape, "int32", -1, height * width))
    own = {"find_argmax": not forward_attrs["return_argmax"]} if op == "RoiPool" else {}
    run(op + "Grad", [*inputs, upstream, argmax], attrs | own, [dtype] * levels)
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


ROUNDS = {fuzz: 12, fuzz_bytes: 1, fuzz_long_bins: 0.1, fuzz_column: 1, fuzz_counts: 2}


def is_quick(call):
    ratio = call.attrs.get("sampling_ratio", 0)
    if call.op.startswith("Rotated"):
        sides = (x.shape[1] + x.shape[2] for x, _ in call.inputs if x.ndim == 4 and x.size)
        return 4 * (ratio or 2 * max(sides, default=0)) ** 2 <= MOST_STEPS
    return has_small_maps(call) and not (call.attrs.get("mode") == "max" and ratio > 30)


def on_back_end(call):
    if call.op == "IndicesFromColumn":
        return lambda backend, boxes: backend.indices_from_column("roi_align", boxes)
    if call.op == "IndicesFromCounts":
        if call.inputs[3].array != len(call.inputs[1].array):  # Only XLA pads the boxes.
            return None
        return lambda backend, *xs: backend.indices_from_counts("roi_align", *xs[:3], "rows")
    if (
        call.op.endswith(("Grad", "AtArgmax"))
        or call.attrs.get("as_gradient")
        or not is_quick(call)
    ):
        return None
    return lambda backend, *xs: backend.pool(xs[:-2], *xs[-2:], options_of(call))


def expected(call, inputs):
    if (
        call.op.startswith("Indices")
        or call.op.endswith(("BoxGrad", "AtArgmax"))
        or call.attrs.get("as_gradient")
    ):
        return None
    role = "Grad" if call.op.endswith("Grad") else ""
    options = options_of(call._replace(op=call.op.removesuffix(role)))
    levels = call.attrs["levels"]
    maps, (boxes, indices, *rest) = inputs[:levels], inputs[levels:]
    given = dataclasses.asdict(options)
    given.pop("check_strides", None)
    samples = 1
    if isinstance(options, SampledOptions):
        scale = given.get("spatial_scale") or 1 / options.strides[0]
        live = np.all(np.abs(boxes[:, :4] * given.get("spatial_scale", 0)) <= 2**24, 1) & (
            indices >= 0
        )
        sides = boxes[:, 2:4] - (0 if "box_format" in given else boxes[:, :2])
        reach = largest_finite(sides[live]) * scale
        samples = options.sampling_ratio or reach / min(options.output_size) + 1
    bins = len(boxes) * np.prod(options.output_size)
    if samples > LONGEST_SIDE or bins > MOST_BINS:
        return None
    # Far out, the last bit of a sine moves a sample.
    if "box_format" in given and (bins * samples**2 > 1e6 or reach > 100):
        return None
    if options.is_maximum:
        # A weight of 0 would spoil a sample beside an infinity.
        spoiled = isinstance(options, SampledOptions) and not np.isfinite(maps[0]).all()
        cells = maps[0].shape[1] * maps[0].shape[2]
        is_given = role and not call.attrs.get("find_argmax")  # An argmax, which may be random.
        if is_given or spoiled or bins * max(samples**2, cells / 4) * cells > 1e7:
            return None
    features = maps if "strides" in given else maps[0]
    outputs, gradients = REFERENCES[options.function](
        features, boxes, batch_indices=indices, **given
    )
    if not role:
        return outputs
    if not np.isfinite(rest[0]).all():
        return None
    of_maps = gradients["features"](rest[0])
    return of_maps if "strides" in given else [of_maps]
