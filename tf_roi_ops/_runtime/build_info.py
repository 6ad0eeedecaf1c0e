"""What the loaded library can do on this machine."""

from typing import TypedDict

import tensorflow as tf

from tf_roi_ops._runtime import gpus
from tf_roi_ops._runtime.loader import library


class GpuInfo(TypedDict):
    launches: bool
    problem: str | None


class BuildInfo(TypedDict):
    native: bool
    tensorflow: str
    cpu_isa: str
    cuda: bool
    xla: bool
    gpus: dict[str, GpuInfo]


def build_info() -> BuildInfo:
    """Describes the library that is loaded, and tries a kernel on each GPU that TensorFlow may use.

    Returns:
        `native`, whether the compiled ops are loaded; `tensorflow`, the version that they were
        built against; `cpu_isa`, their instruction set; `cuda`, whether they have GPU kernels;
        `xla`, whether XLA can run them on all of this machine's devices; and `gpus`, by physical
        name such as `"GPU:0"`. Of each it says whether the kernel `launches`, and if not, the
        `problem` and what mends it. Without the compiled ops no kernel is tried, and `xla` is true.

    >>> sorted(build_info())
    ['cpu_isa', 'cuda', 'gpus', 'native', 'tensorflow', 'xla']
    """
    problems = gpus.problems() if library else {}
    return {
        "native": library is not None,
        "tensorflow": tf.__version__,
        "cpu_isa": library.cpu_isa if library else "none",
        "cuda": gpus.has_cuda() if library else False,
        "xla": not any(problems.values()),
        "gpus": {name: {"launches": not why, "problem": why} for name, why in problems.items()},
    }
