"""The table of cases on portable ops."""

import pytest

import tf_roi_ops
from tests.ops import CASES, EDGE, GOLDEN, SEEDED
from tests.support.through_tensorflow import run_case


@pytest.mark.parametrize("case", CASES, ids=str)
def test_eager(case):
    with tf_roi_ops.portable():
        case.check(run_case(case))


@pytest.mark.release  # In CI, the table of contexts runs each op on portable ops under XLA.
@pytest.mark.parametrize("case", [*GOLDEN, *EDGE, *SEEDED[::13]], ids=str)
def test_xla(case):
    with tf_roi_ops.portable():
        case.check(run_case(case, "xla"))
