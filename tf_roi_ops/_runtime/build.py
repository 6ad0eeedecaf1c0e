"""Runs cc/build.mk for the TensorFlow of this interpreter.

`make` and `setup.py` run this file as a script, with the folder to put the libraries in and the
nvcc that nvcc.py chose. So it imports nothing from the package. The loader imports it to rebuild
the adapter.
"""

import filecmp
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

import tensorflow as tf

KERNELS = "libroi_kernels.so"
ONNXRUNTIME = "libroi_onnxruntime.so"
ADAPTER = "roi_ops-tf{version}.so"
OLDEST_GCC = 11
WAY_OUT = "With TF_ROI_OPS_NATIVE=0, slower portable ops take the place of the native ones."


def build_adapter(root: Path, out: str, *settings: str) -> Path:
    """Builds from `root`/cc into `root`/`out` in silence, and returns the adapter."""
    _write_flags(root / out)
    _make(root, "adapter", f"TF_OUT={out}", *settings, capture_output=True, check=True)
    return root / out / "adapter.so"


def build_jax_handlers(headers: str, root: Path, out: str, *settings: str) -> Path:
    """Likewise for JAX, against the folder of a jaxlib's headers."""
    variables = {"JAX_INCLUDE": headers}
    arguments = "jax", f"JAX_OUT={out}", *settings
    _make(root, *arguments, variables=variables, capture_output=True, check=True)
    return root / out / "handlers.so"


def _make(
    root: Path, *arguments: str, variables: dict[str, str] | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Runs make, with `variables` added to its environment.

    Its arguments hold only relative paths, as it cannot take a path with a space in it there.
    """
    jobs = len(os.sched_getaffinity(0))
    command = ["make", "-f", "cc/build.mk", f"-j{jobs}", *arguments]
    environment = {**os.environ, "MAKEFLAGS": "--silent", **(variables or {})}
    return subprocess.run(command, cwd=root, env=environment, errors="replace", **options)


def _write_flags(folder: Path) -> None:
    include = Path(tf.sysconfig.get_include())
    external = include / "external"
    headers = [include, external / "highwayhash", external / "farmhash_archive" / "src"]
    compile_flags = [flag for flag in tf.sysconfig.get_compile_flags() if not flag.startswith("-I")]
    compile_flags += [f"-isystem{path}" for path in headers]
    link_flags = [*tf.sysconfig.get_link_flags(), "-l:libtensorflow_cc.so.2"]

    folder.mkdir(parents=True, exist_ok=True)
    for name, flags in [("compile.flags", compile_flags), ("link.flags", link_flags)]:
        # The escapes of the compiler's @file syntax.
        text = "\n".join(re.sub(r"""([\s'"\\])""", r"\\\1", flag) for flag in flags)
        if not (folder / name).exists() or (folder / name).read_text() != text:
            (folder / name).write_text(text)  # Only if changed, or Make would start over.


def _fail(cause: str) -> NoReturn:
    sys.exit(f"tf_roi_ops: {cause} {WAY_OUT}")


def _check_tools() -> None:
    compiler = shlex.split(os.environ.get("CXX") or "g++")
    for program in ("make", compiler[0]):
        if not shutil.which(program):
            _fail(f"the build needs {program}, which is not on PATH.")
    version = subprocess.check_output([*compiler, "-dumpversion"], text=True).strip()
    if int(version.partition(".")[0]) < OLDEST_GCC:
        _fail(f"the build needs g++ {OLDEST_GCC} or later, and {compiler[0]} is {version}.")


def _cause_in(errors: str) -> str:
    """The first error that the tools reported. The later ones follow from it."""
    lines = errors.splitlines() or ["make was killed"]
    first = next((line for line in lines if re.search("error|fatal|No space", line)), lines[0])
    if "Killed" in first:
        first += ". A compiler is most often killed for lack of memory, and needs up to 3 GB"
    return first.strip().rstrip(".")


def _make_or_fail(root: Path, *arguments: str) -> None:
    result = _make(root, *arguments, stderr=subprocess.PIPE)
    sys.stderr.write(result.stderr)
    if result.returncode != 0:
        _fail(f"the build failed: {_cause_in(result.stderr)}.")


def _remove_libraries(folder: Path) -> None:
    for library in [folder / KERNELS, *folder.glob(ADAPTER.format(version="*"))]:
        library.unlink(missing_ok=True)


def _install(libraries: dict[Path, Path], folder: Path) -> None:
    """Copies each library to its target, in order. A target is either absent or whole."""
    if all(target.exists() and filecmp.cmp(built, target) for built, target in libraries.items()):
        return
    _remove_libraries(folder)
    for built, target in libraries.items():
        partial = target.with_suffix(".part")
        shutil.copy2(built, partial)
        partial.replace(target)


def main(destination: Path, nvcc: str) -> None:
    root = Path(__file__).resolve().parents[2]
    _check_tools()
    nvcc_module = runpy.run_path(str(Path(__file__).with_name("nvcc.py")))
    os.environ.update(nvcc_module["build_settings"](nvcc))
    gpu, devices = ("cuda", "CPU and CUDA") if nvcc else ("none", "the CPU only")
    print(f"tf_roi_ops: building for TensorFlow {tf.__version__} and {devices}.", flush=True)
    out, tf_out = "build/release", f"build/release/tf{tf.__version__}"
    settings = [f"OUT={out}", f"TF_OUT={tf_out}", f"GPU={gpu}", f"NVCC={nvcc}"]
    _write_flags(root / tf_out)

    if _make(root, "--question", "adapter", *settings, capture_output=True).returncode != 0:
        _remove_libraries(destination)  # If the build fails, those of older sources must not load.
        _make_or_fail(root, "adapter", *settings)
    if os.environ.get("TF_ROI_OPS_ONNXRUNTIME") == "1":
        _make_or_fail(root, "onnxruntime", f"OUT={out}")
        shutil.copy2(root / out / ONNXRUNTIME, destination)

    # The kernels go last, as the loader takes them for the sign of a finished build.
    libraries = {
        root / tf_out / "adapter.so": destination / ADAPTER.format(version=tf.__version__),
        root / out / gpu / KERNELS: destination / KERNELS,
    }
    _install(libraries, destination)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
