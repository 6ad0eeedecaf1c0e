"""Loads the two libraries: the kernels, and the adapter for the installed TensorFlow."""

import ctypes
import functools
import warnings
from pathlib import Path
from typing import TypedDict

import tensorflow as tf

from tf_roi_ops import _build, _rebuild

_PACKAGE = Path(__file__).resolve().parent


class BuildInfo(TypedDict):
    tensorflow: str
    cpu_isa: str
    cuda: bool
    xla: bool


def _load_kernels() -> ctypes.CDLL:
    path = _PACKAGE / _build.KERNELS
    if not path.exists():
        raise ImportError(
            f"tf_roi_ops: {_PACKAGE} holds no compiled library. In a checkout, run `make`. "
            "To use an installed copy, start Python outside the checkout."
        )
    return ctypes.CDLL(str(path))


def _choose_cpu_isa(kernels: ctypes.CDLL) -> str:
    text = ctypes.c_char_p()
    kernels.roi_ops_cpu_isa.restype = ctypes.c_bool
    chosen = kernels.roi_ops_cpu_isa(ctypes.byref(text))
    name_or_error = (text.value or b"").decode(errors="replace")
    if not chosen:
        raise ImportError(f"tf_roi_ops: {name_or_error}")
    return name_or_error


def _find_adapter() -> Path:
    shipped = _PACKAGE / _build.ADAPTER.format(version=tf.__version__)
    return shipped if shipped.exists() else _rebuild.cached_adapter(_PACKAGE)


# The kernels go first, so that an adapter in the cache finds them already loaded.
_kernels = _load_kernels()
_kernels.roi_ops_has_cuda.restype = ctypes.c_bool
_cpu_isa = _choose_cpu_isa(_kernels)
adapter_path = _find_adapter()
raw_ops = tf.load_op_library(str(adapter_path))


def build_info() -> BuildInfo:
    """Describes the library that is loaded.

    Returns:
        `tensorflow`, the version that it was built against; `cpu_isa`, the instruction set in use;
        `cuda`, whether it has GPU kernels; and `xla`, whether XLA can compile the ops for this
        machine's devices, which it cannot where a build without CUDA meets a GPU.

    >>> sorted(build_info())
    ['cpu_isa', 'cuda', 'tensorflow', 'xla']
    """
    cuda = _kernels.roi_ops_has_cuda()
    xla = cuda or not tf.config.get_visible_devices("GPU")
    return {"tensorflow": tf.__version__, "cpu_isa": _cpu_isa, "cuda": cuda, "xla": xla}


@functools.cache
def warn_once_of_unused_gpu() -> None:
    """Not at import: looking for GPUs starts the driver, before a program has chosen among them."""
    if not build_info()["xla"]:
        warnings.warn(
            "tf_roi_ops was built without CUDA, so its ops run on the CPU although there is a GPU. "
            "Put nvcc on PATH and reinstall it with "
            "`TF_ROI_OPS_CUDA=1 pip install --force-reinstall --no-deps --no-cache-dir <source>`.",
            stacklevel=2,
        )
