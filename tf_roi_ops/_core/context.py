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
    format: str | None = None  # The format of the file that `export` is writing, if any.
    onnx_opset: int = 0
    ops: str = "exact"  # The kind of ONNX file.


_NO_FILE = Target()
_requested: ContextVar[Target | None] = ContextVar("tf_roi_ops.portable", default=None)


@contextlib.contextmanager
def requesting(target: Target) -> Iterator[None]:
    """Within this context, ops take their portable form, unless `target` is a native ONNX file."""
    token = _requested.set(target)
    try:
        yield
    finally:
        _requested.reset(token)


def wants_portable() -> bool:
    return _requested.get() is not None and target().ops != "native"


def target() -> Target:
    return _requested.get() or _NO_FILE


def is_standard() -> bool:
    """Whether this is for an ONNX file that may hold no control flow."""
    return target().ops == "standard"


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
