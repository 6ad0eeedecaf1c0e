"""Looks for slow corners: unusual sizes, types, layouts and back ends, beside a peer."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks import in_tensorflow
from benchmarks.gpu_workloads import unpooling
from benchmarks.peers import Peers
from benchmarks.timing import THREADS, Times, best_of, in_new_process, parse_with_rounds
from benchmarks.workloads import (
    AT_POINTS,
    IMAGE,
    Workload,
    anchors_and_targets,
    assigning,
    attending,
    channels_first,
    deforming,
    detections,
    masks_to_crop,
    masks_to_paste,
    pairs,
    planes,
    regions,
    scored,
    warping,
)

# The functions that take no maps, by a count of boxes, and the counts to try. The first is usual.
OF_BOXES: dict[str, tuple[Callable[[int], Workload], tuple[int, ...]]] = {
    "box_iou": (lambda n: pairs(50, n), (3000, 30, 300, 300_000)),
    "match_boxes": (lambda n: anchors_and_targets(n, 50), (3000, 30, 300, 300_000)),
    "linear_assignment": (lambda n: assigning(4, n, (n // 4, n // 2), False), (100, 10, 1000)),
    "nms": (lambda n: scored(n, n), (3000, 30, 300, 30_000)),
    "multiclass_nms": (lambda n: detections((2, n, 20), False, 0.01, 200), (3000, 30, 300, 30_000)),
    "crop_masks": (lambda n: masks_to_crop(10, n, (480, 640)), (50, 5, 500)),
    "paste_masks": (lambda n: masks_to_paste(n, (480, 640)), (20, 2, 200)),
}
FUNCTIONS = (
    "roi_align",
    "multilevel_roi_align",
    "roi_pool",
    "ps_roi_align",
    "ps_roi_pool",
    "max_pool_with_mask",
    "max_unpool",
    *AT_POINTS,
    *OF_BOXES,
)


def workload(function: str, channels: int | None = None, boxes: int = 300) -> Workload:
    if function in OF_BOXES:
        make, counts = OF_BOXES[function]
        return make(counts[0])
    if function == "max_unpool":
        return unpooling(2, 180, 240, channels or 64)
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
    options: dict[str, Any] = {"sampling_ratio": 2} if function.endswith("align") else {}
    options |= {"strides": (8, 16, 32)} if function.startswith("multilevel") else {}
    return regions(function, 1, boxes, IMAGE, depth, **options)


def corners(function: str) -> Iterator[tuple[str, Workload]]:
    """The first is the usual case. Each other one differs from it in one way."""
    usual = workload(function)
    yield "usual", usual
    for way in in_tensorflow.WAYS:
        if (function, way) != ("deform_conv2d", "layer"):  # That layer has weights of its own.
            yield way, usual
    if function in OF_BOXES:
        make, counts = OF_BOXES[function]
        yield from ((f"{count} boxes", make(count)) for count in counts[1:])
        return
    for channels in (1, 3, 10, 255):
        yield f"{channels} channels", workload(function, channels)
    if function == "max_unpool":
        return
    for dtype in ("float16", "bfloat16"):
        yield dtype, replace(usual, dtype=dtype)
    yield "channels_first", channels_first(usual)
    if function == "grid_sample":
        for mode, padding in [
            ("nearest", "zeros"),
            ("bicubic", "border"),
            ("bilinear", "reflection"),
        ]:
            yield (
                f"{mode} {padding}, 3 channels",
                warping(3, 300, 410, 3, mode=mode, padding=padding),
            )
        yield "channels_first, 3 channels", channels_first(warping(3, 300, 410, 3))
        yield "float16 of 3 channels", replace(warping(3, 300, 410, 3), dtype="float16")
    if function == "deformable_attention":
        for queries in (100, 1000, 10_000):
            yield f"{queries} queries", workload(function, boxes=queries)
    if "boxes" not in usual.inputs:
        return
    for boxes in (1, 10, 100, 1000, 10_000):
        yield f"{boxes} boxes", workload(function, boxes=boxes)
    spot = np.tile(np.array([400, 300, 520, 420], np.float32), (300, 1))
    yield "one spot", replace(usual, inputs=usual.inputs | {"boxes": spot})
    if function not in ("roi_pool", "multilevel_roi_align"):  # torchvision has only the mean.
        yield "max", replace(usual, options=usual.options | {"mode": "max"})


def faults(name: str, ours: dict[str, Times], theirs: Times) -> list[str]:
    """Breaches of the rules, for forward and for training."""
    count, _, unit = name.partition(" ")
    fewer = f"{int(count) // 10} {unit}" if unit in ("boxes", "queries") else None
    found = []
    for kind, time, peer in zip(Times._fields, ours[name], theirs, strict=True):
        if not (time and peer):
            continue
        if time > max(peer, 1):
            found.append(f"{kind} slower than the peer")
        if name.endswith("float16") and time > getattr(ours["usual"], kind):
            found.append(f"{kind} slower than float32")
        if fewer in ours and time > 12 * getattr(ours[fewer], kind):
            found.append(f"{kind} grows too fast")
    return found


def measure(cases: dict[str, Workload], peers: Peers, rounds: int) -> list[dict[str, Times]]:
    """Our times and the peer's. A round takes all cases, as the rules compare them."""
    ours: list[dict[str, Times]] = []
    theirs: list[dict[str, Times]] = []
    for _ in range(rounds):
        ours.append({name: in_tensorflow.ours(work, name) for name, work in cases.items()})
        theirs.append({})
        for name, work in cases.items():
            # It takes seconds for some cases, where noise could not change the verdict.
            if name in in_tensorflow.WAYS:
                theirs[-1][name] = theirs[-1]["usual"]
            elif name in theirs[0] and theirs[0][name].forward > 5 * ours[0][name].forward:
                theirs[-1][name] = theirs[0][name]
            else:
                wide = replace(work, dtype="float32")  # On a CPU, it has no bfloat16.
                theirs[-1][name] = min(peers.times(wide, ["torchvision"]).values())
    return [best_of(ours), best_of(theirs)]


def sweep(functions: list[str], python: str, threads: int, rounds: int) -> None:
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    with closing(Peers(python, threads)) as peers:
        for function in functions:
            cases = dict(corners(function)) if threads > 1 else {"one thread": workload(function)}
            ours, theirs = measure(cases, peers, rounds)
            for name in cases:
                cells = [f"{time:.2f}" if time else "" for time in (*ours[name], *theirs[name])]
                found = ", ".join(faults(name, ours, theirs[name]))
                print(f"| `{function}` | {name} | {' | '.join(cells)} | {found} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", help=f"by default all: {', '.join(FUNCTIONS)}")
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    args = parse_with_rounds(parser)
    if unknown := set(args.functions) - set(FUNCTIONS):
        parser.error(f"choose from {', '.join(FUNCTIONS)}, not {', '.join(unknown)}")
    print("| Function | Case | Forward, ms | Train | Peer forward | Train | Faults |")
    print("| --- | --- | ---: | ---: | ---: | ---: | --- |", flush=True)
    # A process can set TensorFlow's thread count only once.
    for threads in (THREADS, 1):
        in_new_process(sweep, args.functions or list(FUNCTIONS), args.peers, threads, args.rounds)


if __name__ == "__main__":
    main()
