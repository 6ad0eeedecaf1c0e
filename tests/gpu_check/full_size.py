"""Compares the CUDA kernels with the CPU's, and with themselves, on the benchmark's workloads."""

import argparse
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks import in_harness
from benchmarks.gpu_workloads import GPU_WORKLOADS, SMALL_WORKLOADS
from tests.gpu_check.build import CORES
from tests.harness.client import Harness
from tests.support.case import RELATIVE_ERROR, assert_same_bits


def compare(work, program):
    """Returns the largest difference, as a share of the largest value."""
    with Harness([program], "cuda") as harness:
        first, second = (in_harness.run(work, harness).result for _ in range(2))
        harness.device, harness.threads = "cpu", 4
        on_cpu = in_harness.run(work, harness).result.arrays()
    assert_same_bits(first, second, "run again")
    worst = 0.0
    for name, actual in first.arrays().items():
        if actual.dtype in (np.int32, bool):
            assert np.array_equal(actual, on_cpu[name]), f"{name} differs from the CPU's"
            continue
        expected = on_cpu[name].astype(np.float32)
        error = float(np.abs(actual - expected).max() / max(np.abs(expected).max(), 1))
        assert error <= RELATIVE_ERROR[work.dtype], f"{name} is {error:.1e} from the CPU's"
        worst = max(worst, error)
    return worst


def check(name, program, rehearse):
    work = (SMALL_WORKLOADS if rehearse else GPU_WORKLOADS)[name]()
    try:
        print(f"{name}: within {compare(work, program):.1e}")
    except Exception:
        print(f"{name}: FAILED\n{traceback.format_exc(-1)}")
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness")
    parser.add_argument("--rehearse", action="store_true", help="on small inputs")
    args = parser.parse_args()
    with ProcessPoolExecutor(max(CORES // 4, 1)) as pool:
        names = SMALL_WORKLOADS if args.rehearse else GPU_WORKLOADS
        checks = [pool.submit(check, name, args.harness, args.rehearse) for name in names]
    return not all(done.result() for done in checks)


if __name__ == "__main__":
    sys.exit(main())
