"""Times peers in a process of their own environment, which has no TensorFlow."""

import importlib
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable

from benchmarks.timing import THREADS, Times
from benchmarks.workloads import Workload

MODULES = {
    "torchvision": "in_pytorch",
    "ONNX Runtime": "in_onnx_runtime",
    "OpenVINO": "in_openvino",
}


class Peers:
    def __init__(self, python: str, threads: int = THREADS) -> None:
        self.process = subprocess.Popen(
            [python, "-m", "benchmarks.peers"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": str(threads)},
        )

    def times(self, work: Workload, names: Iterable[str] = MODULES) -> dict[str, Times]:
        assert self.process.stdin and self.process.stdout
        pickle.dump((work, list(names)), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def close(self) -> None:
        self.process.communicate(pickle.dumps(None))


def serve() -> None:
    while request := pickle.load(sys.stdin.buffer):
        work, names = request
        if work.function == "linear_assignment":
            results = importlib.import_module("benchmarks.in_solvers").times(work)
        else:
            modules = {
                name: importlib.import_module(f"benchmarks.{MODULES[name]}") for name in names
            }
            results = {name: module.times(work) for name, module in modules.items()}
        pickle.dump({name: times for name, times in results.items() if times}, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
