"""`python -m tf_roi_ops`: prints the build information and checks that the ops work here."""

import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

import tf_roi_ops
from tf_roi_ops._runtime import nvcc
from tf_roi_ops._runtime.loader import library


def _pool(features: Any) -> Any:
    return tf_roi_ops.roi_align(features, [[1.0, 1.0, 3.0, 3.0]], 2)


def _pool_and_differentiate(features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    with tf.GradientTape() as tape:
        tape.watch(features)
        pooled = _pool(features)
    return pooled, tape.gradient(pooled, features)


def _on_tensorflow(device: str, xla: bool, features: np.ndarray) -> Any:
    with tf.device(device):
        return tf.function(_pool_and_differentiate, jit_compile=xla)(features)


def _works(way: Callable[[np.ndarray], Any]) -> bool:
    ramp = np.arange(25, dtype=np.float32).reshape(1, 5, 5, 1)
    pooled, gradient = way(ramp)
    read = np.zeros_like(ramp)
    read[:, 1:3, 1:3] = 1
    return np.allclose(pooled, ramp[:, 1:3, 1:3]) and np.allclose(gradient, read)


def main() -> int:
    ways: dict[str, Callable[[np.ndarray], Any]] = {}
    if importlib.util.find_spec("jax"):
        from tf_roi_ops._jax import leave_gpu_memory_to_jax, self_check

        leave_gpu_memory_to_jax()
        ways["JAX"] = partial(self_check.pool_and_differentiate, _pool)
    info = tf_roi_ops.build_info()
    facts = {"version": tf_roi_ops.__version__, **info}
    if info["native"]:
        facts["library"] = library.adapter_path
    del facts["gpus"]
    facts |= {name: gpu["problem"] or "the kernels launch" for name, gpu in info["gpus"].items()}
    if not tf.config.list_physical_devices("GPU") and nvcc.find_gpus():
        facts["GPU"] = "TensorFlow does not see it. Try `pip install 'tensorflow[and-cuda]'`."
    for key, value in facts.items():
        print(f"{key:<12}{value}")

    devices = ["CPU", *(name for name, gpu in info["gpus"].items() if gpu["launches"])]
    failed = info["cuda"] and not info["xla"]
    for device in devices:
        ways[device] = partial(_on_tensorflow, device, False)
        ways[f"{device} with XLA"] = partial(_on_tensorflow, device, True)
    for where, way in sorted(ways.items()):
        works = _works(way)
        print(f"self-check on {where}: {'passed' if works else 'FAILED'}")
        failed |= not works
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
