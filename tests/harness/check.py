"""Runs every case through the CUDA kernels of a harness, be they real or emulated.

python -m tests.harness.check [--once] HARNESS_COMMAND...
"""

import argparse
import sys
import traceback
from functools import partial

import numpy as np

from tests.gpu.cases import GPU_CASES
from tests.harness.client import Harness
from tests.ops import CASES, run_as_raw_ops
from tests.support.case import assert_same_bits

MOST_FAILURES = 20


def check_case(case, number, harness, once):
    harness.device = "cuda"
    # Under emulation, few blocks turn the grid-stride loops, and one also stands for an old chip.
    harness.most_blocks = [1 << 20, 1, 3][number % 3]
    harness.misalign = number % 4 == 3
    result = run_as_raw_ops(case, harness)
    case.check(result)
    if once:
        return
    assert_same_bits(result, run_as_raw_ops(case, harness), f"{case}, run again")

    harness.device = "cpu"
    on_cpu = run_as_raw_ops(case, harness).arrays()
    for name, array in result.arrays().items():
        if array.dtype in (np.int32, bool):
            np.testing.assert_array_equal(array, on_cpu[name], f"{case}: {name} against the CPU")


def check_all(cases, check, harness):
    """Goes on after a failure, with a new process. Returns whether there was any."""
    numbered, failures = enumerate(cases), 0
    while failures < MOST_FAILURES:
        place = "the start"
        try:
            with harness:
                for number, case in numbered:
                    place = case
                    if number % 100 == 0:
                        print(f"case {number + 1} of {len(cases)}", file=sys.stderr)
                    check(case, number, harness)
                place = "the end"
            break
        except Exception:
            print(f"FAILED at {place}:\n{traceback.format_exc(-1)}", file=sys.stderr)
            failures += 1
    verdict = f"{failures} failures" if failures else f"{len(cases)} cases passed"
    print(f"{verdict} through {' '.join(harness.command)}")
    return failures > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--once", action="store_true", help="for slow tools: no repeat, no CPU")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run every N-th case")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    cases = [*CASES, *GPU_CASES][:: args.every]
    return check_all(cases, partial(check_case, once=args.once), Harness(args.command))


if __name__ == "__main__":
    sys.exit(main())
