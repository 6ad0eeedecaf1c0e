"""Runs a case as calls of the raw ops."""

import numpy as np

from tests.harness.client import RawCall, Typed
from tests.harness.lowering import check_reread, op_and_attrs
from tests.support.case import Result
from tests.support.formulas import pair


def as_raw_ops(case, run, second_order):
    if case.function == "max_unpool":
        return unpool_as_raw_ops(case, run)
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


def unpool_as_raw_ops(case, run):
    mask = Typed(case.inputs["mask"], "int32")
    extent = Typed(np.zeros((*pair(case.options["output_size"]), 0)), "float32")
    inputs = [Typed(case.inputs["values"], case.dtype), mask, extent]
    outputs, gradients = run(RawCall("MaxUnpool", inputs, {}, [case.dtype])), {}
    if case.wrt:
        inputs = [Typed(case.upstream, case.dtype), mask]
        [gradients["values"]] = run(RawCall("MaxUnpoolGrad", inputs, {}, [case.dtype]))
    return Result(outputs, gradients)
