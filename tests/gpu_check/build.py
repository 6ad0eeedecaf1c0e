"""Builds the harness as tests/harness/build.mk does, for a machine that has no make.

python -m tests.gpu_check.build native|emulated

"native" compiles for this machine's compute capability alone, which saves most of nvcc's time.
"""

import os
import platform
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

OUT = "build/gpu_check"
CORES = len(os.sched_getaffinity(0))
CXX = os.environ.get("CXX", "g++")
FLAGS = "cc/flags.bzl"
MAIN = "tests/harness/main.cc"


def toolkit(program):
    return (
        shutil.which(program) or f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin/{program}"
    )


def nvcc():
    return [os.environ.get("NVCC") or toolkit("nvcc"), "-ccbin", CXX]


def harness_path(gpu):
    return f"{OUT}/{gpu}/harness"


def flags(*names):
    strings = runpy.run_path(FLAGS)
    return [word for name in names for word in strings[name].split()]


def compilations(gpu):
    """A command for each object, in the order of linking: wider instruction sets last."""
    cxx = [CXX, *flags("COMMON", "HOST")]
    host, light = [*cxx, "-O3"], [*cxx, *flags("LIGHTLY")]
    if gpu == "emulated":
        main = [*light, "-DHARNESS_WITH_EMULATION"]
        cuda = [*host, *flags("EMULATED", "COUNT_STEPS", "EMULATED_SOURCE")]
    else:
        main = [*nvcc(), *flags("COMMON"), "-O3", "-DHARNESS_WITH_GPU"]
        cuda = [
            *nvcc(),
            *flags("COMMON", "CUDA"),
            "-lineinfo",
        ]  # For profilers and compute-sanitizer.
        cuda += os.environ.get("CUDA_ARCHS", "-arch=native").split()
    sources = sorted(
        path for path in Path("cc/kernels").rglob("*.c[cu]") if "adapters" not in path.parts
    )
    vector = [path for path in sources if path.match("cpu*.cc")]
    plan = [(gpu, Path(MAIN), main)]
    for path in sources:
        if path not in vector:
            plan.append((gpu, path, cuda) if path.suffix == ".cu" else ("host", path, light))
    isas = {"baseline": [*host, *flags("BASELINE")]}
    if platform.machine() == "x86_64":
        isas = {
            "baseline": [*cxx, "-O1", *flags("BASELINE")],
            "avx2": [*host, *flags("AVX2")],
            "avx512": [*host, *flags("AVX512")],
        }
    for isa, command in isas.items():
        plan += [(isa, path, command) for path in vector]
    return [
        [*command, "-MMD", "-MP", "-c", str(path), "-o", object_path(folder, path)]
        for folder, path, command in plan
    ]


def object_path(folder, source):
    return f"{OUT}/{folder}/{str(source).removesuffix('.cc')}.o"


def is_current(target):
    """By the list of sources that the compiler left beside it."""
    try:
        words = target.with_suffix(".d").read_text().split()
        sources = [word for word in words if not word.endswith((":", "\\", ".o"))]
        return max(map(os.path.getmtime, [*sources, FLAGS])) <= target.stat().st_mtime
    except FileNotFoundError:
        return False


def compile_one(command):
    target = Path(command[-1])
    target.parent.mkdir(parents=True, exist_ok=True)
    if not is_current(target):
        subprocess.run(command, check=True)


def link(gpu, output, *first):
    """Links the kernels, without the harness's main, behind the arguments `first`."""
    linker = [CXX, "-pthread"] if gpu == "emulated" else [*nvcc(), "-Wno-deprecated-gpu-targets"]
    objects = [command[-1] for command in compilations(gpu)[1:]]
    subprocess.run([*linker, "-o", output, *first, *objects], check=True)


def main(gpu):
    commands = compilations(gpu)
    with ThreadPoolExecutor(CORES) as pool:
        # The RoI kernels take longest.
        list(pool.map(compile_one, sorted(commands, key=lambda words: "/roi/" not in words[-1])))
    link(gpu, harness_path(gpu), commands[0][-1])
    print(subprocess.check_output([*commands[0][:1], "--version"], text=True))


if __name__ == "__main__":
    main(sys.argv[1])
