"""What this thread is tracing for: the portable back end, an exported file, or XLA."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

import tensorflow as tf

from tf_roi_ops._core.tf_internals import GraphOrParentsInXlaContext

# A name scope for those of our ops that a quantiser would take for a convolution or a dense layer.
UNQUANTISED = "tf_roi_ops_unquantised"
# A name scope for all of our ops in an ONNX file.
OUR_SCOPE = "tf_roi_ops"


@dataclass(frozen=True)
class Target:
    """What will run a graph. Ops ask what it can do, and only `export` knows the formats."""

    is_exported: bool = False  # Then it has no gradients, and a converter may rewrite it.
    is_tensorflow: bool = True  # Only TensorFlow has assertions and control dependencies.
    has_our_kernels: bool = True
    uses_tensorflow_devices: bool = True  # Or else its adapter has looked at the devices.
    has_loops: bool = True
    has_float64: bool = True
    has_quick_gathers: bool = True  # And quick broadcasts.
    onnx_opset: int = 0  # Of the ONNX nodes that it has, if any.


_TENSORFLOW = Target()
_target = ContextVar("tf_roi_ops.target", default=_TENSORFLOW)


@contextlib.contextmanager
def requesting(target: Target) -> Iterator[None]:
    """Within this context, ops take the form that suits `target`."""
    token = _target.set(target)
    try:
        yield
    finally:
        _target.reset(token)


def target() -> Target:
    return _target.get()


def in_xla() -> bool:
    return not tf.executing_eagerly() and GraphOrParentsInXlaContext(
        tf.compat.v1.get_default_graph()
    )


def is_from_outside(value: object) -> bool:
    """Whether a graph is being traced, and this tensor is eager or of another graph."""
    if tf.executing_eagerly() or not isinstance(value, tf.Tensor):
        return False
    return not tf.is_symbolic_tensor(value) or value.graph is not tf.compat.v1.get_default_graph()


class NoStandardFormError(ValueError):
    """An op needs a loop, which a standard ONNX file cannot hold. `public_op` adds its name."""
