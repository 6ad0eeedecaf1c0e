"""Runs cc/build.mk for the TensorFlow of this interpreter.

`make` and `setup.py` run this file as a script, with the folder to put the libraries in and the
nvcc that _nvcc.py chose. So it imports nothing from the package. The loader imports it to rebuild
the adapter.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import tensorflow as tf

KERNELS = "libroi_kernels.so"
ADAPTER = "roi_ops-tf{version}.so"
WAY_OUT = "With TF_ROI_OPS_NATIVE=0, slower stock ops take the place of the compiled ones."


def build_adapter(root: Path, out: str, *settings: str, quiet: bool = False) -> Path:
    """Builds from `root`/cc into `root`/`out`, and returns the adapter.

    Make sees only relative paths, as it cannot take a path with a space in it.
    """
    _write_flags(root / out)
    jobs = len(os.sched_getaffinity(0))
    command = ["make", "-f", "cc/build.mk", f"-j{jobs}", f"TF_OUT={out}", *settings, "adapter"]
    environment = {**os.environ, "MAKEFLAGS": "--silent"}
    subprocess.run(command, cwd=root, env=environment, check=True, capture_output=quiet, text=True)
    return root / out / "adapter.so"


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


def _install(built: Path, target: Path) -> None:
    # Copying over a library would change it under a process that has it loaded.
    target.unlink(missing_ok=True)
    shutil.copy2(built, target)


def main(destination: Path, nvcc: str) -> None:
    root = Path(__file__).resolve().parents[1]
    gpu, devices = ("cuda", "CPU and CUDA") if nvcc else ("none", "the CPU only")
    print(f"tf_roi_ops: building for TensorFlow {tf.__version__} and {devices}.", flush=True)
    out = "build/release"
    try:
        adapter = build_adapter(
            root, f"{out}/tf{tf.__version__}", f"OUT={out}", f"GPU={gpu}", f"NVCC={nvcc}"
        )
    except FileNotFoundError as error:
        sys.exit(f"tf_roi_ops: the build needs make. {error}. {WAY_OUT}")
    except subprocess.CalledProcessError:
        compilers = f"a g++ that {nvcc} takes, and no older than 11" if nvcc else "g++ 11 or later"
        sys.exit(
            f"tf_roi_ops: the build failed, for the cause above. It needs {compilers}. {WAY_OUT}"
        )
    for stale in destination.glob(ADAPTER.format(version="*")):
        stale.unlink()
    _install(root / out / gpu / KERNELS, destination / KERNELS)
    _install(adapter, destination / ADAPTER.format(version=tf.__version__))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
