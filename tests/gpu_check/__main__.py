"""Builds, checks and times the CUDA kernels, and writes one report. It goes on after a failure.

It needs g++, nvcc, NumPy, PyTorch and torchvision, but neither TensorFlow nor make.
"""

import argparse
import importlib.util
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

from tests.gpu_check import build

# The steps of a phase run side by side. The phases' limits add up to under ten minutes.
SECONDS = {"build": 130, "check": 190, "time": 240}
SANITIZER_SHARES = {"memcheck": 1, "synccheck": 3, "racecheck": 5}  # One case in n.


class Step(NamedTuple):
    name: str
    command: list
    lacks: str = ""  # What this machine would need to run it.


class Outcome(NamedTuple):
    name: str
    verdict: str
    seconds: float = 0
    output: str = ""


def run(step, limit):
    if step.lacks:
        return Outcome(step.name, f"not run: needs {step.lacks}")
    start = time.monotonic()
    process = subprocess.Popen(step.command, stdout=PIPE, stderr=STDOUT, start_new_session=True)
    try:
        output = process.communicate(timeout=limit)[0]
        verdict = "FAILED" if process.returncode else "passed"
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)  # With its harness, which would hold the GPU.
        output, verdict = process.communicate()[0], f"FAILED: stopped after {limit} s"
    return Outcome(step.name, verdict, time.monotonic() - start, output.decode(errors="replace"))


def python(module, *arguments):
    return [sys.executable, "-u", "-m", module, *arguments]


def lacks(package):
    return "" if importlib.util.find_spec(package) else package


def phases(rehearse):
    gpu = "emulated" if rehearse else "native"
    harness, flag = build.harness_path(gpu), ["--rehearse"] if rehearse else []

    def lacks_tool(program):
        return "a GPU" if rehearse else "" if shutil.which(program) else program

    def sanitized(tool, share):
        program = build.toolkit("compute-sanitizer")
        # The harness answers on standard output.
        options = [f"--tool={tool}", "--error-exitcode=1", "--log-file=/dev/stderr"]
        check = python("tests.harness.check", "--once", f"--every={share}")
        return Step(tool, [*check, program, *options, harness], lacks_tool(program))

    query = ["nvidia-smi", "--format=csv", "--query-gpu=name,compute_cap,driver_version"]
    return {
        "build": [
            Step("GPU", query, lacks_tool(query[0])),
            Step("Build", python("tests.gpu_check.build", gpu)),
        ],
        "check": [
            Step("Cases", python("tests.harness.check", harness)),
            Step("Against the CPU", python("tests.gpu_check.full_size", harness, *flag)),
            Step("From JAX", python("tests.gpu_check.through_jax", gpu), lacks("jax")),
            *(sanitized(*tool) for tool in SANITIZER_SHARES.items()),
        ],
        "time": [Step("Times", python("benchmarks.gpu", harness, *flag), lacks("torchvision"))],
    }


def report(outcomes, rehearse):
    lines = [f"# GPU check{', rehearsed on the CPU' * rehearse}", ""]
    lines += ["| Step | Result | Seconds |", "| --- | --- | ---: |"]
    lines += [f"| {step.name} | {step.verdict} | {step.seconds:.0f} |" for step in outcomes]
    for step in outcomes:
        if step.output:
            lines += ["", f"## {step.name}", "", "```", step.output[-20_000:].strip(), "```"]
    return "\n".join(lines) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on the emulation, with no limits")
    parser.add_argument("--report", type=Path, default=Path("out/gpu-check.md"))
    args = parser.parse_args()
    args.report.parent.mkdir(parents=True, exist_ok=True)
    outcomes = []
    for phase, steps in phases(args.rehearse).items():
        # A machine with fewer than 16 cores gets more time.
        limit = None if args.rehearse else SECONDS[phase] * math.ceil(16 / build.CORES)
        with ThreadPoolExecutor(len(steps)) as pool:
            for outcome in pool.map(run, steps, [limit] * len(steps)):
                print(f"{outcome.name}: {outcome.verdict}", flush=True)
                outcomes.append(outcome)
                args.report.write_text(report(outcomes, args.rehearse))
    print(f"\n{outcomes[-1].output}")  # The table of times.
    print(f"The report is {args.report}.")
    return any(outcome.verdict.startswith("FAILED") for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
