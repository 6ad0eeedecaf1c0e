"""Looks for slow corners: unusual sizes, types and layouts, beside torchvision."""

import argparse
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import tensorflow as tf

from benchmarks import in_tensorflow
from benchmarks.peers import Peers
from benchmarks.timing import THREADS, Times, best_of, in_new_process, parse_with_rounds
from benchmarks.workloads import (
    AT_POINTS,
    IMAGE,
    Workload,
    attending,
    deforming,
    planes,
    regions,
    warping,
)

FUNCTIONS = (
    "roi_align",
    "roi_pool",
    "ps_roi_align",
    "ps_roi_pool",
    "max_pool_with_mask",
    *AT_POINTS,
)


def workload(function: str, channels: int | None = None, boxes: int = 300) -> Workload:
    if function == "max_pool_with_mask":
        return planes(2, 180, 240, channels or 64)
    if function == "grid_sample":
        return warping(2, 128, 160, channels or 64)
    if function == "deformable_attention":
        return attending(boxes, depth=channels or 32)
    if function == "deform_conv2d":
        return deforming(1, 25, 38, channels or 64)
    grouped = function.startswith("ps_")
    depth = (channels or (21 if grouped else 256)) * (49 if grouped else 1)
    options = {"sampling_ratio": 2} if function.endswith("align") else {}
    return regions(function, 1, boxes, IMAGE, depth, **options)


def channels_first(work: Workload) -> Workload:
    maps = {name: x for name, x in work.inputs.items() if name in ("features", "offsets", "mask")}
    moved = tf.nest.map_structure(lambda x: np.ascontiguousarray(x.transpose(0, 3, 1, 2)), maps)
    options = work.options | {"data_format": "channels_first"}
    return Workload(work.function, work.inputs | moved, options)


def corners(function: str) -> Iterator[tuple[str, Workload]]:
    """The first is the usual case. Each other one differs from it in one way."""
    usual = workload(function)
    yield "usual", usual
    for channels in (1, 3, 10, 255):
        yield f"{channels} channels", workload(function, channels)
    for dtype in ("float16", "bfloat16"):
        yield dtype, replace(usual, dtype=dtype)
    yield "channels_first", channels_first(usual)
    if function == "deformable_attention":
        for queries in (100, 1000, 10_000):
            yield f"{queries} queries", workload(function, boxes=queries)
    if "boxes" not in usual.inputs:
        return
    for boxes in (1, 10, 100, 1000, 10_000):
        yield f"{boxes} boxes", workload(function, boxes=boxes)
    spot = np.tile(np.array([400, 300, 520, 420], np.float32), (300, 1))
    yield "one spot", replace(usual, inputs=usual.inputs | {"boxes": spot})
    if function != "roi_pool":  # torchvision has only the mean.
        yield "max", replace(usual, options=usual.options | {"mode": "max"})


def faults(name: str, ours: dict[str, Times], theirs: Times) -> list[str]:
    """Breaches of the rules, for forward and for training."""
    count, _, unit = name.partition(" ")
    fewer = f"{int(count) // 10} {unit}" if unit in ("boxes", "queries") else None
    found = []
    for kind, time, peer in zip(Times._fields, ours[name], theirs, strict=True):
        assert time and peer
        if time > max(peer, 1):
            found.append(f"{kind} slower than torchvision")
        if name.endswith("float16") and time > getattr(ours["usual"], kind):
            found.append(f"{kind} slower than float32")
        if fewer in ours and time > 12 * getattr(ours[fewer], kind):
            found.append(f"{kind} grows too fast")
    return found


def measure(cases: dict[str, Workload], peers: Peers, rounds: int) -> list[dict[str, Times]]:
    """Our times and torchvision's. A round takes all cases, as the rules compare them."""
    ours: list[dict[str, Times]] = []
    theirs: list[dict[str, Times]] = []
    for _ in range(rounds):
        ours.append({name: in_tensorflow.ours(work) for name, work in cases.items()})
        theirs.append({})
        for name, work in cases.items():
            # It takes seconds for some cases, where noise could not change the verdict.
            if name in theirs[0] and theirs[0][name].forward > 5 * ours[0][name].forward:
                theirs[-1][name] = theirs[0][name]
            else:
                wide = replace(work, dtype="float32")  # On a CPU, it has no bfloat16.
                theirs[-1][name] = peers.times(wide, ["torchvision"])["torchvision"]
    return [best_of(ours), best_of(theirs)]


def sweep(functions: list[str], python: str, threads: int, rounds: int) -> None:
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    with closing(Peers(python, threads)) as peers:
        for function in functions:
            cases = dict(corners(function)) if threads > 1 else {"one thread": workload(function)}
            ours, theirs = measure(cases, peers, rounds)
            for name in cases:
                cells = [f"{time:.2f}" for time in (*ours[name], *theirs[name])]
                found = ", ".join(faults(name, ours, theirs[name]))
                print(f"| `{function}` | {name} | {' | '.join(cells)} | {found} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", help=f"by default all: {', '.join(FUNCTIONS)}")
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    args = parse_with_rounds(parser)
    if unknown := set(args.functions) - set(FUNCTIONS):
        parser.error(f"choose from {', '.join(FUNCTIONS)}, not {', '.join(unknown)}")
    print("| Function | Case | Forward, ms | Train | torchvision forward | Train | Faults |")
    print("| --- | --- | ---: | ---: | ---: | ---: | --- |", flush=True)
    # A process can set TensorFlow's thread count only once.
    for threads in (THREADS, 1):
        in_new_process(sweep, args.functions or list(FUNCTIONS), args.peers, threads, args.rounds)


if __name__ == "__main__":
    main()
