"""What the loaded library can do on this machine."""

import ctypes
import functools
import warnings
from typing import TypedDict

import tensorflow as tf

from tf_roi_ops import _loader, _nvcc


class GpuInfo(TypedDict):
    launches: bool
    problem: str | None


class BuildInfo(TypedDict):
    tensorflow: str
    cpu_isa: str
    cuda: bool
    xla: bool
    gpus: dict[str, GpuInfo]


def build_info() -> BuildInfo:
    """Describes the library that is loaded, and tries a kernel on each GPU that TensorFlow may use.

    Returns:
        `tensorflow`, the version that it was built against; `cpu_isa`, the instruction set in use;
        `cuda`, whether it has GPU kernels; `xla`, whether XLA can run the ops on all of this
        machine's devices; and `gpus`, by physical name such as `"GPU:0"`. Of each it says whether
        the kernel `launches`, and if not, the `problem` and what mends it.

    >>> sorted(build_info())
    ['cpu_isa', 'cuda', 'gpus', 'tensorflow', 'xla']
    """
    gpus: dict[str, GpuInfo] = {}
    for gpu in tf.config.get_visible_devices("GPU"):
        number = int(gpu.name.rpartition(":")[2])
        problem = _try_launch(number) if _has_cuda() else _no_cuda()
        gpus[f"GPU:{number}"] = {"launches": problem is None, "problem": problem}
    return {
        "tensorflow": tf.__version__,
        "cpu_isa": _loader.cpu_isa,
        "cuda": _has_cuda(),
        "xla": all(gpu["launches"] for gpu in gpus.values()),
        "gpus": gpus,
    }


@functools.cache
def warn_once_of_unused_gpu() -> None:
    """Not at import: looking for GPUs starts the driver, before a program has chosen among them."""
    if not _has_cuda() and tf.config.get_visible_devices("GPU"):
        warnings.warn(_no_cuda(), stacklevel=2)


def _has_cuda() -> bool:
    return bool(_loader.kernels.roi_ops_has_cuda())


def _no_cuda() -> str:
    return (
        "tf_roi_ops was built without CUDA, so its ops run on the CPU although there is a GPU. "
        + _nvcc.remedy(_nvcc.find_gpus())
    )


@functools.cache
def _try_launch(gpu: int) -> str | None:
    error = ctypes.c_char_p()
    launched = _loader.kernels.roi_ops_try_launch(gpu, ctypes.byref(error))
    return None if launched else (error.value or b"").decode()
