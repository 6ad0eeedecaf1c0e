"""Holds the results of a call that was accepted against its float64 reference."""

import numpy as np

from tests.fuzz.oracles import LONGEST_SIDE, scale_of
from tests.support.case import RELATIVE_ERROR, rounded
from tests.support.inputs import flushed


def as_sent(array, dtype):
    return flushed(rounded(array, dtype) if dtype == "bfloat16" else np.asarray(array, dtype))


def compare(family, call, results):
    """`results` has the outputs of each device. Returns whether there was a reference."""
    if any(max(np.shape(array), default=0) > LONGEST_SIDE for array, _ in call.inputs):
        return False
    inputs = [as_sent(*typed) for typed in call.inputs]
    scale = scale_of(call, family)
    expected = family.expected(call, inputs) if scale < 1e30 else None
    for outputs in results if expected else []:
        for actual, wanted, dtype in zip(outputs, expected, call.output_types, strict=False):
            error = RELATIVE_ERROR.get(dtype, 0) * 2
            wanted = np.asarray(wanted).astype(actual.dtype)  # It may overflow too.
            message = f"{call.op} with {call.attrs}"
            np.testing.assert_allclose(actual, wanted, error, error * scale, err_msg=message)
    return bool(expected)
