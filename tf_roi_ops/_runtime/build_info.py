"""What the loaded library can do on this machine."""

from typing import TypedDict

import tensorflow as tf

from tf_roi_ops._runtime import gpus
from tf_roi_ops._runtime.loader import library


class GpuInfo(TypedDict):
    """The state of one GPU.

    Attributes:
        launches: Whether a trial kernel ran on it.
        problem: If not, the cause and what mends it.
    """

    launches: bool
    problem: str | None


class BuildInfo(TypedDict):
    """The result of `build_info`.

    Attributes:
        native: Whether the native ops are loaded. Without them no kernel is tried.
        tensorflow: The version that they were built against.
        cpu_isa: The instruction set that they use, such as `"avx2"`.
        cuda: Whether they have GPU kernels.
        xla: Whether XLA can run the ops on all of this machine's devices.
        gpus: By physical name, such as `"GPU:0"`: whether a kernel `launches` there, and if not,
            the `problem` and what mends it.
    """

    native: bool
    tensorflow: str
    cpu_isa: str
    cuda: bool
    xla: bool
    gpus: dict[str, GpuInfo]


def build_info() -> BuildInfo:
    """Describes the library that is loaded, and tries a kernel on each GPU that TensorFlow may use.

    Returns:
        A dict with the keys of `BuildInfo`.

    Examples:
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
