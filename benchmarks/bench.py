"""Times each workload beside its peers, and prints a table of times and ratios."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf
from matplotlib.figure import Figure
from tensorflow.python.framework.test_util import IsMklEnabled

import tf_roi_ops
from benchmarks import in_tensorflow
from benchmarks.limit import limit
from benchmarks.peers import MODULES, Peers
from benchmarks.timing import THREADS, Times, best_of, parse_with_rounds
from benchmarks.workloads import WORKLOADS, Workload


class Row(NamedTuple):
    workload: str
    kind: str  # "forward" or "train"
    ours: float
    with_xla: float
    limit: float
    peer: str
    peer_time: float

    @property
    def ratio(self) -> float:
        return self.peer_time / self.ours


def one_round(work: Workload, peers: Peers) -> dict[str, Times]:
    # Given a box for each class, the two runtimes cannot pick the best of all classes.
    is_by_class = work.function == "multiclass_nms" and work.inputs["boxes"].ndim == 4
    names = ["torchvision"] if is_by_class else list(MODULES)
    return {
        **peers.times(work.channels_last(), names),
        **in_tensorflow.peers(work.channels_last()),
        "ours": in_tensorflow.ours(work),
        "ours with XLA": in_tensorflow.ours(work, "XLA"),
        "limit": limit(work),
    }


def measure(name: str, peers: Peers, rounds: int) -> list[Row]:
    work = WORKLOADS[name]()
    others = best_of([one_round(work, peers) for _ in range(rounds)])
    for who, times in others.items():
        print(f"  {who:<22}" + "".join(f"{t:10.2f} ms" for t in times if t), file=sys.stderr)
    ours, with_xla, least = (others.pop(who) for who in ("ours", "ours with XLA", "limit"))
    rows = []
    for k in range(1 + work.trains):
        peer_time, peer = min((time, who) for who, times in others.items() if (time := times[k]))
        mine, compiled, floor = ours[k], with_xla[k], least[k]
        assert mine and compiled and floor
        rows.append(Row(name, Times._fields[k], mine, compiled, floor, peer, peer_time))
    return rows


def print_table(rows: list[Row]) -> None:
    print("| Workload | Pass | Ours | With XLA | Limit | Fastest peer | Its time | Ratio |")
    print("| --- | --- | ---: | ---: | ---: | --- | ---: | ---: |")
    for row in rows:
        print(
            f"| `{row.workload}` | {row.kind} | {row.ours:.2f} | {row.with_xla:.2f} "
            f"| {row.limit:.2f} | {row.peer} | {row.peer_time:.2f} "
            f"| {row.ratio:.1f}x |"
        )


def draw_ratios(rows: list[Row], path: Path) -> None:
    workloads = len({row.workload for row in rows})
    figure = Figure(figsize=(9, 1 + 0.22 * workloads), layout="constrained")
    titles = ["Forward", "Forward plus backward"]
    for axes, kind, title in zip(figure.subplots(1, 2), Times._fields, titles, strict=True):
        shown = [row for row in reversed(rows) if row.kind == kind]
        ratios = [row.ratio for row in shown]
        # Each bar starts at 1, so that a loss points the other way.
        colours = ["#2b6cb0" if ratio >= 1 else "#c53030" for ratio in ratios]
        axes.barh([row.workload for row in shown], [x - 1 for x in ratios], left=1, color=colours)
        for place, row in enumerate(shown):
            label = f" {row.ratio:.1f}x {row.peer.replace('`', '')}"
            axes.text(max(row.ratio, 1), place, label, fontsize=8, va="center")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=title, xlabel="speed relative to the fastest peer", xscale="log")
        axes.set_xlim(min([1, *ratios]) / 1.5, 15 * max([1, *ratios]))
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.margins(y=0.01)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"by default all: {', '.join(WORKLOADS)}")
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    parser.add_argument("--chart", type=Path, help="also draw the ratios into this file")
    args = parse_with_rounds(parser)
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(
            f"no workload is called {', '.join(unknown)}; choose from {', '.join(WORKLOADS)}"
        )
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    names, rows = args.workloads or list(WORKLOADS), []
    with closing(Peers(args.peers)) as peers:
        for number, name in enumerate(names, 1):
            print(f"[{number}/{len(names)}] {name}: forward, train", file=sys.stderr)
            rows += measure(name, peers, args.rounds)
    allocator = (
        "on, so TensorFlow keeps large blocks" if IsMklEnabled() else "off, so it uses malloc"
    )
    print(f"\noneDNN is {allocator}.")
    print(f"{tf_roi_ops.build_info()}, {THREADS} threads, milliseconds\n")
    print_table(rows)
    if args.chart:
        draw_ratios(rows, args.chart)


if __name__ == "__main__":
    main()
