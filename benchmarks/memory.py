"""Measures the memory that a call holds at its peak, beyond its inputs and results."""

import ctypes
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

import tf_roi_ops
from benchmarks.limit import bytes_of
from benchmarks.sweep import workload
from benchmarks.timing import THREADS, in_new_process
from benchmarks.workloads import WORKLOADS, Workload, anchors_and_targets, rotated

CASES: dict[str, Callable[[], Workload]] = WORKLOADS | {
    "align_1000_boxes": partial(workload, "roi_align", boxes=1000),
    "align_10000_boxes": partial(workload, "roi_align", boxes=10_000),
    "match_million": partial(anchors_and_targets, 1_000_000, 2000),
    "match_rotated": lambda: rotated(anchors_and_targets(200_000, 500)),
}


def resident(field: str) -> int:
    [kilobytes] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


def peak_megabytes(run: Callable[[], Any]) -> float:
    """What a call holds beyond its results."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the call would reuse pages that are already counted.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before = resident("VmRSS")
    results = run()
    return (resident("VmHWM") - before - bytes_of(results)) / 1e6


def measure(name: str) -> None:
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    work = CASES[name]()
    function = partial(getattr(tf_roi_ops, work.function), **work.options)

    def call(inputs: dict[str, Any]) -> Any:
        if not work.trains:
            return function(**inputs)
        sources = [inputs[name] for name in work.differentiable]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            results = function(**inputs)
        values = tf.nest.flatten(results)[0]
        return results, tape.gradient(values, sources, values)

    inputs = tf.nest.map_structure(tf.convert_to_tensor, work.inputs)
    # Loads the code and starts the threads.
    few = tf.nest.map_structure(
        lambda x: x[:1, :8, :8] if x.ndim >= 4 and work.trains else x[:1], inputs
    )
    few |= {name: inputs[name] for name in inputs.keys() & {"kernel"}}
    call(few)
    beyond = peak_megabytes(partial(call, inputs))
    print(f"| `{name}` | {bytes_of([inputs, call(inputs)]) / 1e6:.1f} | {beyond:.1f} |")


def main() -> None:
    print("| Workload | Inputs and results, MB | Beyond them, MB |")
    print("| --- | ---: | ---: |", flush=True)
    for name in sys.argv[1:] or CASES:  # Each in a new process, whose allocator holds nothing yet.
        in_new_process(measure, name)


if __name__ == "__main__":
    main()
