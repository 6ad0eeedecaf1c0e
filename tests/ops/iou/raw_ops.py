"""Runs a case as calls of the raw ops."""

import numpy as np

from tests.harness.client import RawCall, Typed
from tests.harness.lowering import NO_INDICES, op_and_attrs
from tests.support.case import Result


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
