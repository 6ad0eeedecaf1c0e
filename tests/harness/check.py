"""Runs every case through the CUDA kernels of a harness, be they real or emulated.

python -m tests.harness.check [--once] HARNESS_COMMAND...
"""

import argparse
import sys

import numpy as np

from tests.cases import CASES
from tests.cases.case import assert_same_bits
from tests.harness.client import Harness
from tests.harness.lowering import run_case


def check_case(case, number, harness, once):
    harness.device = "cuda"
    # Some cases turn the grid-stride loops, and some take the path for unaligned tensors.
    harness.most_blocks = [1 << 20, 1, 3][number % 3]
    harness.misalign = number % 4 == 3
    result = run_case(case, harness)
    case.check(result)
    if once:
        return
    assert_same_bits(result, run_case(case, harness), f"{case}, run again")

    harness.device = "cpu"
    on_cpu = run_case(case, harness).arrays()
    for name, array in result.arrays().items():
        if array.dtype == np.int32:
            np.testing.assert_array_equal(array, on_cpu[name], f"{case}: {name} against the CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--once", action="store_true", help="for slow tools: no repeat, no CPU")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run every N-th case")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    cases = CASES[:: args.every]
    with Harness(args.command) as harness:
        for number, case in enumerate(cases):
            if number % 100 == 0:
                print(f"case {number + 1} of {len(cases)}", file=sys.stderr)
            check_case(case, number, harness, args.once)
    print(f"{len(cases)} cases passed through {' '.join(args.command)}")


if __name__ == "__main__":
    main()
