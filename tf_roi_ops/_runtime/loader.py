"""Loads the two libraries: the kernels, and the adapter for the installed TensorFlow."""

import ctypes
import os
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roi_ops._runtime import build

PACKAGE = Path(__file__).resolve().parents[1]
IS_TURNED_OFF = os.environ.get("TF_ROI_OPS_NATIVE") == "0"


class Library(NamedTuple):
    kernels: ctypes.CDLL
    cpu_isa: str
    adapter_path: Path
    ops: ModuleType  # TensorFlow's generated Python wrappers.


def _load_kernels() -> ctypes.CDLL:
    path = PACKAGE / build.KERNELS
    if not path.exists():
        raise ImportError(
            f"tf_roi_ops: {PACKAGE} holds no compiled library. In a checkout, run `make`. "
            f"To use an installed copy, start Python outside the checkout. {build.WAY_OUT}"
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


def _load() -> Library | None:
    could_be_built = sys.platform == "linux" and (PACKAGE.parent / "cc" / "build.mk").exists()
    if IS_TURNED_OFF or not ((PACKAGE / build.KERNELS).exists() or could_be_built):
        return None
    from tf_roi_ops._runtime import rebuild  # Here, as it imports modules that only Unix has.

    # The kernels go first, so that an adapter in the cache finds them already loaded.
    kernels = _load_kernels()
    cpu_isa = _choose_cpu_isa(kernels)
    adapter = PACKAGE / build.ADAPTER.format(version=tf.__version__)
    if not adapter.exists():
        adapter = rebuild.cached_adapter(PACKAGE)
    return Library(kernels, cpu_isa, adapter, tf.load_op_library(str(adapter)))


# A Library, or None in an install that has none. It is loaded at import, as a SavedModel that holds
# our ops must load with no other call.
library: Any = _load()
