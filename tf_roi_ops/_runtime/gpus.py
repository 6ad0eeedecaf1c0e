"""Whether the native ops can use this machine's GPUs."""

import ctypes
import functools
import warnings

import tensorflow as tf

from tf_roi_ops._runtime import nvcc
from tf_roi_ops._runtime.loader import library


def has_cuda() -> bool:
    return bool(library.kernels.roi_ops_has_cuda())


def problems() -> dict[str, str | None]:
    """For each GPU that TensorFlow may use, why no kernel launches there, or None if one does."""
    numbers = [int(gpu.name.rpartition(":")[2]) for gpu in tf.config.get_visible_devices("GPU")]
    return {f"GPU:{k}": problem_on(k) for k in numbers}


def problem_on(gpu: int) -> str | None:
    return _try_launch(gpu) if has_cuda() else _no_cuda()


@functools.cache
def warn_once_if_unused() -> None:
    """Warns of a GPU beside a build without CUDA.

    The first op calls it. At import, looking for GPUs would start the driver before the program has
    chosen among them.
    """
    if not has_cuda() and tf.config.get_visible_devices("GPU"):
        warnings.warn(_no_cuda(), stacklevel=2)


@functools.cache
def _no_cuda() -> str:
    return (
        "tf_roi_ops was built without CUDA, so its native ops run on the CPU only. "
        + nvcc.remedy(nvcc.find_gpus())
    )


@functools.cache
def _try_launch(gpu: int) -> str | None:
    error = ctypes.c_char_p()
    launched = library.kernels.roi_ops_try_launch(gpu, ctypes.byref(error))
    return None if launched else (error.value or b"").decode()
