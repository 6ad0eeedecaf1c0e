"""Chooses between the two back ends of an op.

The native one calls our compiled kernels. The portable one is made of built-in ops: only
those that XLA, LiteRT's builtins and tf2onnx all have. It follows cc/kernels/common/geometry/ step
by step wherever rounding decides something, and lengths may be unknown while it is traced.

A public function checks types and options, and calls one of two functions with the same signature.
Each checks shapes, and gives its results gradients. They take feature maps as `[N, H, W, C]`, boxes
as floats in `xyxy` or a rotated format, and indices as int64.
"""

import functools
import warnings
from contextlib import AbstractContextManager
from dataclasses import replace

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.public import no_autograph
from tf_roi_ops._runtime import gpus
from tf_roi_ops._runtime.loader import IS_TURNED_OFF, library


@no_autograph
def portable() -> AbstractContextManager[None]:
    """Within this context, in this thread, every function and layer takes its portable form.

    Integer results are those of the native ops, and floats are close. It does not reach into a
    `tf.function` that was traced before.

    Returns:
        A context manager.

    Examples:
        >>> import tf_roi_ops
        >>> with portable():
        ...     tf_roi_ops.box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1]]).numpy().tolist()
        [[0.5]]
    """
    return context.requesting(replace(context.target(), has_our_kernels=False))


def use_native() -> bool:
    """Whether the op that is being called or traced should use the native back end."""
    if not context.target().has_our_kernels or IS_TURNED_OFF:
        return False
    if library is None:
        warn_once("it was installed without its native ops, which need Linux and g++.")
        return False
    is_placed_here = context.target().uses_tensorflow_devices
    if is_placed_here and context.in_xla() and (obstacle := _obstacle_to_xla()):
        warn_once(obstacle)
        return False
    return True


def _obstacle_to_xla() -> str | None:
    """Why XLA could not run the native ops here, if there is a reason.

    XLA puts a whole function on one device, so no op of it can fall back to the CPU.
    """
    if tf.config.list_logical_devices("TPU"):
        return "its native ops cannot run on a TPU."
    problem = next(filter(None, gpus.problems().values()), None)
    if problem is None:
        return None
    with tf.init_scope():
        device = tf.DeviceSpec.from_string(tf.constant(0.0).device)
    return None if device.device_type == "CPU" else f"XLA cannot run its own on this GPU: {problem}"


@functools.cache
def warn_once(cause: str) -> None:
    """Tells a user who did not ask for the portable ops why they are in use."""
    warnings.warn(
        f"tf_roi_ops is using portable ops, which are slower, because {cause}", stacklevel=2
    )
