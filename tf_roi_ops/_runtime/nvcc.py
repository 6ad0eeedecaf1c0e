"""Decides whether to build the CUDA kernels, and with which nvcc.

`setup.py` and `make` run this file before anything is installed, so it needs only the standard
library. As a script, it installs nvcc from PyPI if that is wanted, and prints the choice.
"""

import ctypes
import ctypes.util
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from typing import NamedTuple

PYPI_RELEASE = 13  # PyPI has no whole nvcc 12.
PYPI_PACKAGES = [
    f"nvidia-{part}=={PYPI_RELEASE}.2.*"  # The first whose headers suit glibc 2.42.
    for part in ("cuda-nvcc", "cuda-runtime", "cuda-crt", "nvvm", "cuda-cccl")
]
MIN_CAPABILITY = {12: 60, 13: 75}  # By release of nvcc.
GET_NVCC_12 = "get nvcc 12 with `conda install -c conda-forge cuda-nvcc=12`"
REINSTALL = "`TF_ROI_OPS_CUDA=1 pip install --force-reinstall --no-deps --no-cache-dir <source>`"


class Gpus(NamedTuple):
    driver: int  # The release of CUDA that the driver supports.
    capability: int  # The lowest compute capability among the usable GPUs, such as 90 for sm_90.

    def can_run(self, release: int) -> bool:
        return self.driver >= release and self.capability >= MIN_CAPABILITY[release]


class Nvcc(NamedTuple):
    path: str
    release: int
    fault: str  # Why it cannot compile on this machine, and what to do. Empty if it can.


def find_gpus() -> Gpus | None:
    """Describes this machine's GPUs. It asks the driver, as a container may have no nvidia-smi."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        getattr(driver, function)(ctypes.byref(answer), *arguments)
        return answer.value

    major, minor = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
    capabilities = [
        10 * ask("cuDeviceGetAttribute", major, gpu) + ask("cuDeviceGetAttribute", minor, gpu)
        for gpu in range(ask("cuDeviceGetCount") if driver.cuInit(0) == 0 else 0)
    ]
    if not capabilities:
        return None
    usable = [
        capability for capability in capabilities if capability >= min(MIN_CAPABILITY.values())
    ]
    return Gpus(ask("cuDriverGetVersion") // 1000, min(usable or capabilities))


def remedy(gpus: Gpus | None) -> str:
    """Tells the user how to get a build with CUDA for these GPUs."""
    if gpus is None or gpus.can_run(PYPI_RELEASE):
        return f"Reinstall it with {REINSTALL}."
    if gpus.can_run(12):
        return (
            f"PyPI's nvcc {PYPI_RELEASE} cannot build for an sm_{gpus.capability} with a "
            f"driver for CUDA {gpus.driver}, so {GET_NVCC_12} and run {REINSTALL}."
        )
    return (
        f"It needs sm_60 or later and a driver for CUDA 12 or later, and this is an "
        f"sm_{gpus.capability} with a driver for CUDA {gpus.driver}."
    )


def _wanted() -> bool | None:
    wanted = os.environ.get("TF_ROI_OPS_CUDA", "")
    if wanted not in ("", "0", "1"):
        sys.exit(f"TF_ROI_OPS_CUDA must be 0 or 1, got {wanted!r}.")
    return wanted == "1" if wanted else None


def target_version(package: str) -> str | None:
    """The version of a package in the environment that the build is for, if it is there."""
    # pip hides that environment behind PYTHONPATH, which -E ignores.
    ask = [sys.executable, "-E", "-c", "import json, sys; print(json.dumps(sys.path))"]
    path = json.loads(subprocess.check_output(ask))
    found = importlib.metadata.distributions(name=package, path=path)
    return next((distribution.version for distribution in found), None)


def _tensorflow_has_cuda() -> bool:
    """Whether the target's TensorFlow would use a GPU, as in an image that is built elsewhere.

    cuDNN is the sign, from `tensorflow[and-cuda]` or from the system. A CUDA toolkit lacks it.
    """
    if target_version("tensorflow_cpu"):
        return False
    return bool(target_version("nvidia_cudnn_cu12") or ctypes.util.find_library("cudnn"))


def _has_use(gpus: Gpus | None) -> bool:
    """Whether to build with CUDA. That nvcc is installed is no reason."""
    wanted = _wanted()
    return (gpus is not None or _tensorflow_has_cuda()) if wanted is None else wanted


def _installed() -> list[Nvcc]:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    from_pypi = [
        str(package.locate_file(f"nvidia/cu{PYPI_RELEASE}/bin/nvcc"))
        for package in importlib.metadata.distributions(name="nvidia-cuda-nvcc")
    ]
    named = os.environ.get("NVCC")
    names = [named] if named else ["nvcc", f"{toolkit}/bin/nvcc", *from_pypi]
    return [nvcc for path in filter(None, map(shutil.which, names)) if (nvcc := _describe(path))]


def _output_of(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return result.stdout + result.stderr


def _describe(path: str) -> Nvcc | None:
    release = re.search(r"release (1[23])\.", _output_of(path, "--version"))
    return Nvcc(os.path.abspath(path), int(release[1]), _fault_of(path)) if release else None


def _fault_of(nvcc: str) -> str:
    """Why an nvcc cannot compile here, or "" if it can.

    The test is an empty file, into which nvcc includes its own headers and the system's.
    """
    with tempfile.TemporaryDirectory() as folder:
        files = ["-x", "cu", "-c", os.devnull, "-o", os.path.join(folder, "probe.o")]
        output = _output_of(nvcc, "-ccbin", os.environ.get("CXX", "g++"), "-std=c++17", *files)
    if gcc := re.search(r"#error.*unsupported GNU version.*later than (\d+)", output):
        return f"takes no g++ later than {gcc[1]}. Install g++ {gcc[1]} and set CXX=g++-{gcc[1]}"
    if "exception specification" in output:
        return "has headers that clash with this system's glibc. Set NVCC to an nvcc 13.2 or later"
    error = re.search(r".*\b(error|fatal)\b.*", output)
    return f"cannot compile an empty file: {error[0].strip()}. Set NVCC to another" if error else ""


def _suited(installed: list[Nvcc], gpus: Gpus | None) -> list[Nvcc]:
    return [nvcc for nvcc in installed if gpus is None or gpus.can_run(nvcc.release)]


def requirements() -> list[str]:
    """What to install from PyPI before `choose` is asked."""
    gpus = find_gpus()
    if not _has_use(gpus) or os.environ.get("NVCC") or (gpus and not gpus.can_run(PYPI_RELEASE)):
        return []
    return PYPI_PACKAGES if all(nvcc.fault for nvcc in _suited(_installed(), gpus)) else []


def choose() -> str:
    """The path of nvcc, or "" to build for the CPU only."""
    gpus = find_gpus()
    if not _has_use(gpus):
        return ""
    installed = _installed()
    # One that is asked for may be meant for another machine.
    candidates = _suited(installed, gpus) or (installed if _wanted() else [])
    for nvcc in candidates:
        if not nvcc.fault:
            return nvcc.path
    if candidates:
        path, _, fault = candidates[0]
        sys.exit(f"tf_roi_ops: {path} {fault}, or set TF_ROI_OPS_CUDA=0 to build for the CPU only.")
    advice = "Put one on PATH, or set NVCC to its path."
    if gpus and not gpus.can_run(PYPI_RELEASE):
        advice = remedy(gpus)
    message = f"tf_roi_ops: found no nvcc 12 or 13 that suits this machine. {advice}"
    if _wanted():
        sys.exit(message)
    print(message, file=sys.stderr)
    return ""


def build_settings(nvcc: str) -> dict[str, str]:
    """The variables for cc/build.mk that the user has not set.

    A build for this machine's GPU compiles for its compute capability alone, with PTX for later
    ones. Any other CUDA build is meant for other machines, so it gets every GPU and every
    instruction set.
    """
    if not nvcc:
        return {}
    gpus = find_gpus() if _wanted() is None else None
    if gpus:
        # A driver compiles PTX slowly, and not at all if it is older than nvcc.
        known = map(int, re.findall(r"sm_(\d+)\b", _output_of(nvcc, "--list-gpu-code")))
        capability = max(
            (capability for capability in known if capability <= gpus.capability),
            default=gpus.capability,
        )
        settings = {"CUDA_ARCHS": f"-arch=sm_{capability}"}
    else:
        settings = {"TF_ROI_OPS_ISA": "all"}
    return {name: value for name, value in settings.items() if not os.environ.get(name)}


if __name__ == "__main__":
    if packages := requirements():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", *packages]
        subprocess.run(pip, stdout=sys.stderr, check=True)
        importlib.invalidate_caches()
    print(choose())
