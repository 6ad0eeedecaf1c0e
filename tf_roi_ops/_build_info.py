"""What the loaded library can do on this machine."""

from typing import TypedDict

import tensorflow as tf

from tf_roi_ops._native import gpus, loader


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
    problems = gpus.problems()
    return {
        "tensorflow": tf.__version__,
        "cpu_isa": loader.cpu_isa,
        "cuda": gpus.has_cuda(),
        "xla": not any(problems.values()),
        "gpus": {
            k: {"launches": not problem, "problem": problem} for k, problem in problems.items()
        },
    }
