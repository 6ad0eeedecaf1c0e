"""Runs cc/build.mk for the TensorFlow of this interpreter.

`make` and `setup.py` run this file as a script, with the folder to put the libraries in. The loader
imports it to rebuild the adapter. It therefore imports nothing from the package.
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


def _choose_nvcc() -> str | None:
    wanted = os.environ.get("TF_ROI_OPS_CUDA", "")
    if wanted not in ("", "0", "1"):
        sys.exit(f"TF_ROI_OPS_CUDA must be 0 or 1, got {wanted!r}.")
    if wanted == "0":
        return None
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    candidates = [os.environ["NVCC"]] if "NVCC" in os.environ else ["nvcc", f"{toolkit}/bin/nvcc"]
    for nvcc in filter(None, map(shutil.which, candidates)):
        banner = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
        if re.search(r"release 1[23]\.", banner):
            return nvcc
    if wanted == "1":
        sys.exit("TF_ROI_OPS_CUDA=1 needs nvcc 12 or 13. Put it on PATH, or set NVCC to its path.")
    print("tf_roi_ops: found no nvcc 12 or 13.")
    return None


def _install(built: Path, target: Path) -> None:
    # Copying over a library would change it under a process that has it loaded.
    target.unlink(missing_ok=True)
    shutil.copy2(built, target)


def main(destination: Path) -> None:
    root = Path(__file__).resolve().parents[1]
    nvcc = _choose_nvcc()
    gpu, devices = ("cuda", "CPU and CUDA") if nvcc else ("none", "the CPU only")
    print(f"tf_roi_ops: building for TensorFlow {tf.__version__} and {devices}.", flush=True)
    out = "build/release"
    try:
        adapter = build_adapter(
            root, f"{out}/tf{tf.__version__}", f"OUT={out}", f"GPU={gpu}", f"NVCC={nvcc}"
        )
    except (subprocess.CalledProcessError, FileNotFoundError) as error:
        sys.exit(f"tf_roi_ops: the build failed. It needs make and g++ 11 or later.\n{error}")
    for stale in destination.glob(ADAPTER.format(version="*")):
        stale.unlink()
    _install(root / out / gpu / KERNELS, destination / KERNELS)
    _install(adapter, destination / ADAPTER.format(version=tf.__version__))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
