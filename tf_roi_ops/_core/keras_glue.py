"""What the layers and the losses share: registration, and checks of Keras's setup."""

import functools
import os
import warnings

import keras

from tf_roi_ops._core import frameworks

register = keras.saving.register_keras_serializable(package="tf_roi_ops")


def check_keras(name: str) -> None:
    if keras.config.backend() == "jax":
        frameworks.adapter().leave_gpu_memory_to_jax()
    elif keras.config.backend() != "tensorflow":
        raise RuntimeError(
            f"{name} needs Keras's TensorFlow or JAX back end, and Keras is using "
            f"{keras.config.backend()}. Set KERAS_BACKEND to tensorflow or jax."
        )
    if os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True"):
        _warn_once_of_legacy_keras()


@functools.cache
def _warn_once_of_legacy_keras() -> None:
    warnings.warn(
        "tf_roi_ops: the layers and losses are Keras 3's, and ignore the dtype policy and data "
        "format of the legacy Keras that TF_USE_LEGACY_KERAS selects. In its models, call the "
        "functions, such as tf_roi_ops.roi_align, from a layer of your own.",
        stacklevel=2,
    )
