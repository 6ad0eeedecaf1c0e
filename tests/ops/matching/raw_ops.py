"""Runs a case as calls of the raw ops."""

from tests.harness.client import RawCall, Typed
from tests.harness.lowering import op_and_attrs
from tests.support.case import Result


def as_raw_ops(case, run, second_order):
    _, attrs = op_and_attrs(case)
    inputs = [Typed(case.inputs[name], case.dtype) for name in ("boxes", "targets")]
    return Result(run(RawCall("MatchBoxes", inputs, attrs, ["int32", case.dtype])), {})
