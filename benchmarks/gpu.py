"""Times the CUDA kernels beside PyTorch and, with JAX, XLA's fusions. It needs no TensorFlow.

The first two queue their calls behind a pause, and are timed by events on the stream. The times are
thus the device's, with no Python in them, unless an op itself waits for the device. XLA's
calls are queued back to back, and timed by the host. A ratio is to the quicker peer.
"""

import argparse
import importlib.util
import os
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torchvision

from benchmarks import in_harness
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


def peer_passes(module: str, work: Workload, *settings: Any) -> Sequence[float | str | None]:
    """A peer's times, or the name of its error, such as for an op that this torchvision lacks."""
    try:
        peer = importlib.import_module(f"benchmarks.{module}")
        return peer.passes(work, *settings) if peer.has_peer(work) else [None] * len(TARGETS)
    except Exception as error:
        return [type(error).__name__] * len(TARGETS)


def print_rows(name: str, work: Workload, program: str, rehearse: bool) -> None:
    # A harness of its own, as a fault on the device spoils a whole process.
    with Harness([program], "cuda", repeats=1 if rehearse else REPEATS) as harness:
        ours = in_harness.run(work, harness).passes(lambda cost: cost.milliseconds)
    device, clock = ("cpu", host_clock) if rehearse else ("cuda", device_clock)
    if work.function == "deform_conv2d":
        ours = with_product(ours, work, device, clock)
    peers = [
        peer_passes("in_pytorch", work, device, clock),
        peer_passes("in_xla", work) if importlib.util.find_spec("jax") else ["no JAX"] * len(ours),
    ]
    for kind, mine, target, *theirs in zip(Passes._fields, ours, TARGETS, *peers, strict=True):
        if mine is None:
            continue
        cells = [f"{x:.3f}" if isinstance(x, float) else x or "" for x in (mine, *theirs)]
        ratio = min((x / mine for x in theirs if isinstance(x, float)), default=None)
        verdict = f"{target}x{', missed' * (ratio < target)}" if ratio and target else ""
        cells += [f"{ratio:.1f}x" if ratio else "", verdict]
        print(f"| `{name}` | {kind} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness")
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(GPU_WORKLOADS)}")
    parser.add_argument("--rehearse", action="store_true", help="small inputs, and no GPU")
    args = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the GPU.
    workloads = SMALL_WORKLOADS if args.rehearse else GPU_WORKLOADS
    if unknown := set(args.workloads) - set(workloads):
        parser.error(f"no workload is called {', '.join(unknown)}")
    if args.rehearse:
        print("A rehearsal on the CPU: these times mean nothing.")
    else:
        print(f"{torch.cuda.get_device_name()}, torchvision {torchvision.__version__}")
    print("| Workload | Pass | Ours, ms | PyTorch | XLA | Ratio | Target |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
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
