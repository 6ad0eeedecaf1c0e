"""Random calls of the ops, and how to check their results."""

import dataclasses

from tests.fuzz.oracles import LONGEST_SIDE, is_tame, options_of
from tests.harness.client import RawCall
from tests.ops import REFERENCES
from tests.ops.nms.raw_ops import THRESHOLDS, at_run_time, multiclass_call
from tests.ops.nms.reference import METHODS
from tf_roi_ops._ops.nms import native, portable

BACK_ENDS = native, portable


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


def fuzz_multiclass(g, run):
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
    attrs["class_agnostic"] = attrs["max_per_class"] == 2**24 and g.chance(0.6)
    run(*multiclass_call([boxes, g.tensor(shape, real)], attrs, thresholds))


ROUNDS = {fuzz: 2, fuzz_multiclass: 3}


def on_back_end(call):
    options, is_aware = options_of(call), call.attrs.get("class_aware")
    if options.function == "multiclass_nms":
        return lambda backend, *xs: backend.multiclass_nms(*xs[:2], options, xs[2:] or None)
    return lambda backend, *xs: backend.nms(
        *xs[:2], xs[2] if is_aware else None, options, xs[3:] or None
    )


def expected(call, inputs):
    options = options_of(call)
    given = dataclasses.asdict(options)
    # The last bit of a rotated IoU or of `exp` may turn a decision, so only the other back end
    # checks those.
    if options.is_rotated or given.get("method") == "gaussian":
        return None
    if not is_tame(inputs[0]) or options.max_output_size > LONGEST_SIDE:
        return None
    if call.op.endswith("AtRunTime"):
        given["iou_threshold"], given["score_threshold"] = inputs[-2:]
    if call.attrs.get("class_aware"):
        given["classes"] = inputs[2]
    return REFERENCES[options.function](*inputs[:2], **given)[0]


def largest_term(call):
    return 1  # Nothing is summed.
