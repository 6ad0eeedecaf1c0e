"""Runs a case as a call of the raw op."""

import numpy as np

from tests.harness.client import RawCall, Typed
from tests.support.case import Result


def as_raw_ops(case, run, second_order):
    costs = case.inputs["costs"]
    valid = np.broadcast_to(case.inputs.get("valid", True), (*costs.shape[:-2], costs.shape[-1]))
    inputs = [Typed(costs, case.dtype), Typed(valid, "bool")]
    return Result(run(RawCall("LinearAssignment", inputs, {}, ["int32"] * 2)), {})
