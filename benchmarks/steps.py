"""Counts the steps of the busiest GPU thread in each workload, on the emulation."""

import argparse

from benchmarks import in_harness
from benchmarks.gpu_workloads import GPU_WORKLOADS
from tests.harness.client import Harness

H100_BLOCKS = 132 * 8  # The most that its multiprocessors hold at once.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness")
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(GPU_WORKLOADS)}")
    parser.add_argument("--blocks", type=int, default=H100_BLOCKS, help="that run side by side")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(GPU_WORKLOADS):
        parser.error(f"no workload is called {', '.join(unknown)}")
    print("| Workload | Forward | Gradient |\n| --- | ---: | ---: |")
    with Harness([args.harness], "cuda", most_blocks=args.blocks) as harness:
        for name in args.workloads or GPU_WORKLOADS:
            steps = in_harness.run(GPU_WORKLOADS[name](), harness).passes(lambda cost: cost.steps)
            gradient = f"{steps.gradient:,} " if steps.gradient else ""
            print(f"| `{name}` | {steps.forward:,} | {gradient}|", flush=True)


if __name__ == "__main__":
    main()
