"""Times the CUDA kernels beside PyTorch and torchvision. It needs no TensorFlow.

Both sides queue their calls behind a pause, and are timed by events on the stream. The times are
thus the device's, with no Python in them, unless an op itself waits for the device.
"""

import argparse
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from typing import Any

import torch
import torchvision

from benchmarks import in_harness, in_pytorch
from benchmarks.gpu_workloads import GPU_WORKLOADS, SMALL_WORKLOADS
from benchmarks.timing import Passes
from benchmarks.workloads import Workload
from tests.harness.client import Harness

TARGETS = Passes(forward=2, train=1.5)
REPEATS = 10
PAUSE_CYCLES = 100_000_000  # About 50 ms, as in tests/harness/device.h.


def device_clock(run: Callable[[], Any]) -> float:
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    run()
    torch.cuda.synchronize()
    torch.cuda._sleep(PAUSE_CYCLES)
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


def with_product(ours: Passes, work: Workload, device: str, clock: Callable[..., float]) -> Passes:
    """A convolution's matrix products are TensorFlow's. PyTorch's stand in for them."""
    pixels, filters = work.inputs["mask"][..., 0].size, work.inputs["kernel"].shape[3]
    kernel = torch.from_numpy(work.inputs["kernel"]).to(device).reshape(-1, filters)
    columns, upstream = (torch.rand(pixels, n, device=device) for n in kernel.shape)
    forward = ours.forward + clock(lambda: columns @ kernel)
    gradient = (ours.gradient or 0) + clock(lambda: (upstream @ kernel.T, columns.T @ upstream))
    return Passes(forward, gradient, forward + gradient)


def print_rows(name: str, work: Workload, program: str, rehearse: bool) -> None:
    # A harness of its own, as a fault on the device spoils a whole process.
    with Harness([program], "cuda", repeats=1 if rehearse else REPEATS) as harness:
        ours = in_harness.run(work, harness).passes(lambda cost: cost.milliseconds)
    device, clock = ("cpu", host_clock) if rehearse else ("cuda", device_clock)
    if work.function == "deform_conv2d":
        ours = with_product(ours, work, device, clock)
    theirs: Iterable[float | None] = [None] * len(ours)
    absent = ""
    try:
        if in_pytorch.has_peer(work):
            theirs = in_pytorch.passes(work, device, clock)
    except Exception as error:  # Such as an op that this torchvision lacks. Our time still counts.
        absent = type(error).__name__
    for kind, mine, peer, target in zip(Passes._fields, ours, theirs, TARGETS, strict=True):
        if mine is None:
            continue
        cells = f"{absent} | | "
        if peer is not None:
            verdict = f"{target}x{', missed' * (peer / mine < target)} " if target else ""
            cells = f"{peer:.3f} | {peer / mine:.1f}x | {verdict}"
        print(f"| `{name}` | {kind} | {mine:.3f} | {cells}|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness")
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(GPU_WORKLOADS)}")
    parser.add_argument("--rehearse", action="store_true", help="small inputs, and no GPU")
    args = parser.parse_args()
    workloads = SMALL_WORKLOADS if args.rehearse else GPU_WORKLOADS
    if unknown := set(args.workloads) - set(workloads):
        parser.error(f"no workload is called {', '.join(unknown)}")
    if args.rehearse:
        print("A rehearsal on the CPU: these times mean nothing.")
    else:
        print(f"{torch.cuda.get_device_name()}, torchvision {torchvision.__version__}")
    print("| Workload | Pass | Ours, ms | PyTorch | Ratio | Target |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    failed = []
    for name in args.workloads or workloads:
        try:
            print_rows(name, workloads[name](), args.harness, args.rehearse)
        except Exception:
            traceback.print_exc(-1)
            failed.append(name)
    if failed:
        sys.exit(f"Not timed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
