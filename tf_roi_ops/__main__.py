"""`python -m tf_roi_ops`: prints the build information and checks that the ops work here."""

import sys

import numpy as np
import tensorflow as tf

import tf_roi_ops
from tf_roi_ops._runtime import nvcc
from tf_roi_ops._runtime.loader import library


def _pool_and_differentiate(features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    with tf.GradientTape() as tape:
        tape.watch(features)
        pooled = tf_roi_ops.roi_align(features, [[1.0, 1.0, 3.0, 3.0]], 2)
    return pooled, tape.gradient(pooled, features)


def _works(device: str, xla: bool) -> bool:
    ramp = np.arange(25, dtype=np.float32).reshape(1, 5, 5, 1)
    with tf.device(device):
        pooled, gradient = tf.function(_pool_and_differentiate, jit_compile=xla)(ramp)
    read = np.zeros_like(ramp)
    read[:, 1:3, 1:3] = 1
    return np.allclose(pooled, ramp[:, 1:3, 1:3]) and np.allclose(gradient, read)


def main() -> int:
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
        for xla in (False, True):
            works = _works(device, xla)
            where = f"{device} with XLA" if xla else device
            print(f"self-check on {where}: {'passed' if works else 'FAILED'}")
            failed |= not works
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
