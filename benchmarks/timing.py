import argparse
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

THREADS = 2
ROUNDS = 3


class Times(NamedTuple):
    """In milliseconds. `train` is forward plus backward."""

    forward: float
    train: float | None = None


class Passes(NamedTuple):
    """The cost of each pass, in time or in steps."""

    forward: float
    gradient: float | None = None
    train: float | None = None  # Both, as a tape runs them: a maximum then keeps its argmax.


def parse_with_rounds(parser: argparse.ArgumentParser) -> argparse.Namespace:
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="more suit a noisy machine")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def best_of(rounds: Sequence[Mapping[str, Times]]) -> dict[str, Times]:
    """Each contestant's lowest times. Other load on a machine only ever adds to them."""
    return {
        who: Times(*(min(t) for t in zip(*(r[who] for r in rounds), strict=True) if t[0]))
        for who in rounds[0]
    }


def median_of(measure: Callable[[], float], seconds: float = 0.3) -> float:
    """After a warm-up, the median of at least three measurements, and of as many as fit."""
    measure()
    deadline = time.perf_counter() + seconds / 3
    while time.perf_counter() < deadline:
        measure()
    deadline = time.perf_counter() + seconds
    results: list[float] = []
    while len(results) < 3 or time.perf_counter() < deadline:
        results.append(measure())
    return statistics.median(results)


def milliseconds(run: Callable[[], object]) -> float:
    def measure() -> float:
        start = time.perf_counter()
        run()
        return (time.perf_counter() - start) * 1e3

    return median_of(measure)


def in_new_process(function: Callable[..., None], *args: object) -> None:
    process = multiprocessing.get_context("spawn").Process(target=function, args=args)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(process.exitcode)
