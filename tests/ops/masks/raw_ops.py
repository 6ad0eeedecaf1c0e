"""Runs a case as calls of the raw ops."""

import numpy as np

from tests.harness.client import RawCall, Typed
from tests.harness.lowering import op_and_attrs
from tests.support.case import Result
from tests.support.formulas import pair
from tests.support.inputs import real_of


def paste_call(masks, boxes, size, threshold):
    inputs = [masks, boxes, Typed(np.zeros((*size, 0)), "float32")]
    if threshold is None:
        return RawCall("PasteMaskValues", inputs, {}, [masks.dtype])
    return RawCall("PasteMasks", inputs, {"threshold": str(threshold)}, ["bool"])


def as_raw_ops(case, run, second_order):
    masks, boxes = case.inputs["masks"], case.inputs["boxes"]
    masks = Typed(masks, case.dtype if masks.dtype.kind == "f" else masks.dtype.name)
    if case.function == "crop_masks":
        inputs = [masks, Typed(boxes, "float32"), Typed(case.inputs["indices"], "int64")]
        return Result(run(RawCall("CropMasks", inputs, op_and_attrs(case)[1], ["float32"])), {})
    size, threshold = pair(case.options["image_size"]), case.options.get("threshold", 0.5)
    return Result(run(paste_call(masks, Typed(boxes, real_of(case.dtype)), size, threshold)), {})
