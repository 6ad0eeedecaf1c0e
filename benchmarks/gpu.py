"""Times the CUDA kernels beside torchvision with device events. It needs no TensorFlow."""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmarks import in_pytorch
from benchmarks.timing import Times
from benchmarks.workloads import WORKLOADS, Workload, pairs, planes, regions, scored
from tests.cases.case import Case
from tests.harness.client import Harness, RawCall
from tests.harness.lowering import run_case

TARGETS = Times(2, 1.5)
REPEATS = 20


def rehearsal() -> dict[str, Workload]:
    """Every kind of workload, small enough for the emulation."""
    image = (64, 96)
    first, second = pairs(40, 5).inputs.values()
    return {
        "align": regions("roi_align", 2, 3, image, 4, sampling_ratio=2),
        "pyramid": regions(
            "multilevel_roi_align", 1, 3, image, 4, strides=(8, 16), sampling_ratio=2
        ),
        "pool": regions("roi_pool", 1, 3, image, 4),
        "ps": regions("ps_roi_pool", 1, 3, image, 49),
        "iou": pairs(5, 40),
        "match": Workload("match_boxes", {"boxes": first, "targets": second}),
        "nms": scored(50),
        "mask": planes(1, 6, 8, 4),
    }


def ours(work: Workload, harness: Harness) -> Times:
    """The sum over the ops that TensorFlow would run."""
    outputs: list[np.ndarray] = []
    spent: list[float] = []

    def run(call: RawCall) -> list[np.ndarray]:
        outputs[:] = harness(call)
        spent.append(harness.last_cost.milliseconds)
        return list(outputs)

    def total(**gradient: Any) -> float:
        spent.clear()
        case = Case("timed", work.function, work.inputs, work.options, **gradient)
        run_case(case, run, second_order=False)
        return sum(spent)

    forward = total()
    if not work.trains:
        return Times(forward)
    return Times(forward, total(wrt=("features",), given_upstream=np.ones_like(outputs[0])))


def device_clock(run: Callable[[], Any]) -> float:
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    run()
    start.record()
    for _ in range(REPEATS):
        run()
    stop.record()
    stop.synchronize()
    return start.elapsed_time(stop) / REPEATS


def host_clock(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness")
    parser.add_argument("--rehearse", action="store_true", help="small inputs, and no GPU")
    args = parser.parse_args()
    if args.rehearse:
        print("A rehearsal on the CPU: these times mean nothing.")
        works, device, clock = rehearsal(), "cpu", host_clock
    else:
        print(torch.cuda.get_device_name())
        works = {name: make() for name, make in WORKLOADS.items()}
        device, clock = "cuda", device_clock

    print("| Workload | Pass | Ours, ms | torchvision | Ratio | Target |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    missed = []
    with Harness([args.harness], "cuda", repeats=1 if args.rehearse else REPEATS) as harness:
        for name, work in works.items():
            both = ours(work, harness), in_pytorch.times(work, device, clock)
            for kind, mine, theirs, target in zip(Times._fields, *both, TARGETS, strict=True):
                if mine and theirs and target:
                    figures = f"{mine:.3f} | {theirs:.3f} | {theirs / mine:.1f}x | {target}x"
                    print(f"| `{name}` | {kind} | {figures} |", flush=True)
                    missed += [f"{name} {kind}"] * (theirs / mine < target)
    if missed and not args.rehearse:
        print(f"Below target: {', '.join(missed)}", file=sys.stderr)


if __name__ == "__main__":
    main()
