"""The CPU kernels of every family without TensorFlow: each instruction set, and thread counts."""

from tests.harness.fixtures import with_upstream
from tests.ops import CASES, FAMILIES, run_as_raw_ops
from tests.support.case import assert_same_bits


def test_every_case(harness):
    for number, case in enumerate(CASES):
        harness.misalign = number % 2 == 1
        case.check(run_as_raw_ops(case, harness))


def test_thread_count_changes_no_bit(harness):
    for case in (x for family in FAMILIES for cases in family.threaded_cases for x in cases()):
        harness.threads = 1
        alone = run_as_raw_ops(with_upstream(case, harness), harness)
        for harness.threads in (2, 5):
            assert_same_bits(
                alone, run_as_raw_ops(case, harness), f"{case} on {harness.threads} threads"
            )
