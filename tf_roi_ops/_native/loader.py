"""Loads the two libraries: the kernels, and the adapter for the installed TensorFlow."""

import ctypes
import warnings
from pathlib import Path

import tensorflow as tf

from tf_roi_ops import _build
from tf_roi_ops._native import rebuild

_PACKAGE = Path(__file__).resolve().parents[1]


def _load_kernels() -> ctypes.CDLL:
    path = _PACKAGE / _build.KERNELS
    if not path.exists():
        raise ImportError(
            f"tf_roi_ops: {_PACKAGE} holds no compiled library. In a checkout, run `make`. "
            f"To use an installed copy, start Python outside the checkout. {_build.WAY_OUT}"
        )
    library = ctypes.CDLL(str(path))
    for name in ("cpu_isa", "has_cuda", "try_launch"):
        getattr(library, f"roi_ops_{name}").restype = ctypes.c_bool
    return library


def _choose_cpu_isa(kernels: ctypes.CDLL) -> str:
    texts = [ctypes.c_char_p() for _ in range(3)]
    chosen = kernels.roi_ops_cpu_isa(*map(ctypes.byref, texts))
    active, usable, error = ((text.value or b"").decode(errors="replace") for text in texts)
    if not chosen:
        raise ImportError(f"tf_roi_ops: {error}")
    if active != usable:
        warnings.warn(
            f"tf_roi_ops was built without {usable}, which this CPU could use, so it runs its "
            f"slower {active} kernels. Build it on this machine, or for every CPU, with "
            "`TF_ROI_OPS_ISA=all pip install --force-reinstall --no-deps --no-cache-dir <source>`.",
            stacklevel=2,
        )
    return active


def _find_adapter() -> Path:
    shipped = _PACKAGE / _build.ADAPTER.format(version=tf.__version__)
    return shipped if shipped.exists() else rebuild.cached_adapter(_PACKAGE)


# The kernels go first, so that an adapter in the cache finds them already loaded.
kernels = _load_kernels()
cpu_isa = _choose_cpu_isa(kernels)
adapter_path = _find_adapter()
raw_ops = tf.load_op_library(str(adapter_path))
