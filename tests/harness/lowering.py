"""Runs a case as raw ops: what the package's Python does, without TensorFlow."""

import runpy

import numpy as np

from tests.cases.case import Case, Result
from tests.harness.client import ROOT, RawCall, Typed
from tests.reference.common import pair

# By its path, as importing the package would import TensorFlow.
OPTIONS = runpy.run_path(str(ROOT / "tf_roi_ops" / "_options.py"))
NO_INDICES = Typed(np.zeros(0), "int64")


def op_and_attrs(case):
    op = case.function.title().replace("_", "")
    given = {name: value for name, value in case.options.items() if name != "row_lengths"}
    return op, OPTIONS["as_attributes"](OPTIONS[op](**given))


def run_case(case: Case, run, second_order=True) -> Result:
    """`run` takes a RawCall and returns its outputs."""
    if "roi_" in case.function:
        return region(case, run, second_order)
    if case.function == "max_pool_with_mask":
        return max_pool_with_mask(case, run, second_order)
    return globals()[case.function](case, run)


def check_reread(reread, maxima):
    """The second-order ops read the candidates that an argmax names, which are the maxima."""
    finite = np.isfinite(maxima)
    subnormal = np.finfo(np.promote_types(maxima.dtype, np.float32)).tiny  # May be flushed.
    np.testing.assert_allclose(reread[finite], maxima[finite], 0, subnormal)


def flat_boxes(case, run, first_map):
    real = "float64" if case.dtype == "float64" else "float32"
    boxes, function = case.inputs["boxes"], {"function": case.function}
    flat = Typed(boxes[..., -4:].reshape(-1, 4), real)
    if "batch_indices" in case.inputs:
        return flat, Typed(case.inputs["batch_indices"], "int64")
    if boxes.shape[-1] == 5:
        call = RawCall("IndicesFromColumn", [Typed(boxes, real)], function, ["int64"])
    else:
        counts = [len(boxes)] if boxes.ndim == 2 else [boxes.shape[1]] * len(boxes)
        counts = Typed(case.inputs.get("boxes_per_image", counts), "int64")
        inputs = [first_map, flat, counts, Typed(len(flat.array), "int64")]
        call = RawCall("IndicesFromCounts", inputs, {"source": "rows", **function}, ["int64"])
    return flat, Typed(run(call)[0], "int64")


def region(case, run, second_order):
    op, attrs = op_and_attrs(case)
    features = case.inputs["features"]
    is_pyramid = isinstance(features, list)
    maps = [Typed(x, case.dtype) for x in (features if is_pyramid else [features])]
    boxes, indices = flat_boxes(case, run, maps[0])
    attrs["levels"] = len(maps)
    return_argmax = attrs.pop("return_argmax", False)
    is_max = op == "RoiPool" or attrs.get("mode") == "max"

    def call(role, extra_inputs, output_types, **extra_attrs):
        inputs = [*maps, boxes, indices, *extra_inputs]
        return run(RawCall(op + role, inputs, attrs | extra_attrs, output_types))

    values, argmax = call("", [], [case.dtype, "int32"], return_argmax=return_argmax)
    outputs = [values, argmax] if return_argmax else [values]
    gradients = {}
    if case.wrt:
        upstream = Typed(case.upstream.reshape(values.shape), case.dtype)
        if is_max and not return_argmax:
            argmax = call("", [], [case.dtype, "int32"], return_argmax=True)[1]
        of_maps = call("Grad", [upstream, Typed(argmax, "int32")], [case.dtype] * len(maps))
        gradients["features"] = of_maps if is_pyramid else of_maps[0]
        if is_max and second_order:
            check_reread(call("AtArgmax", [Typed(argmax, "int32")], [case.dtype])[0], values)
    leading = case.inputs["boxes"].shape[:-1]
    if "boxes" in case.wrt:
        gradients["boxes"] = call("BoxGrad", [upstream], [boxes.dtype])[0].reshape(*leading, 4)
    return Result([x.reshape(*leading, *x.shape[1:]) for x in outputs], gradients)


def box_iou(case, run):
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


def match_boxes(case, run):
    _, attrs = op_and_attrs(case)
    inputs = [Typed(case.inputs[name], case.dtype) for name in ("boxes", "targets")]
    return Result(run(RawCall("MatchBoxes", inputs, attrs, ["int32", case.dtype])), {})


def nms(case, run):
    class_aware, scores = "classes" in case.inputs, case.inputs["scores"]
    attrs = op_and_attrs(case)[1] | {"class_aware": class_aware}
    classes = Typed(case.inputs["classes"], "int64") if class_aware else NO_INDICES
    inputs = [Typed(case.inputs["boxes"], case.dtype), Typed(scores, scores.dtype.name), classes]
    return Result(run(RawCall("Nms", inputs, attrs, ["int32", "int32"])), {})


def max_pool_with_mask(case, run, second_order):
    _, attrs = op_and_attrs(case)
    features = Typed(case.inputs["features"], case.dtype)
    outputs = run(RawCall("MaxPoolWithMask", [features], attrs, [case.dtype, "int32"]))
    gradients, mask = {}, Typed(outputs[1], "int32")
    if case.wrt:
        inputs = [features, Typed(case.upstream, case.dtype), mask]
        [gradients["features"]] = run(RawCall("MaxPoolWithMaskGrad", inputs, attrs, [case.dtype]))
    if second_order:
        call = RawCall("MaxPoolWithMaskAtArgmax", [features, mask], attrs, [case.dtype])
        check_reread(run(call)[0], outputs[0])
    return Result(outputs, gradients)


def max_unpool(case, run):
    mask = Typed(case.inputs["mask"], "int32")
    extent = Typed(np.zeros((*pair(case.options["output_size"]), 0)), "float32")
    inputs = [Typed(case.inputs["values"], case.dtype), mask, extent]
    outputs, gradients = run(RawCall("MaxUnpool", inputs, {}, [case.dtype])), {}
    if case.wrt:
        inputs = [Typed(case.upstream, case.dtype), mask]
        [gradients["values"]] = run(RawCall("MaxUnpoolGrad", inputs, {}, [case.dtype]))
    return Result(outputs, gradients)
