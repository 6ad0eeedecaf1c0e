"""What this thread is tracing for."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

import tensorflow as tf
from tensorflow.python.ops.control_flow_util import GraphOrParentsInXlaContext

# A name scope for those of our ops that a quantiser would take for a convolution or a dense layer.
UNQUANTISED = "tf_roi_ops_unquantised"


@dataclass(frozen=True)
class Target:
    format: str | None = None  # Of the file that `export` is writing.
    onnx_opset: int = 0


_requested: ContextVar[Target | None] = ContextVar("tf_roi_ops.portable", default=None)


@contextlib.contextmanager
def requesting(target: Target) -> Iterator[None]:
    token = _requested.set(target)
    try:
        yield
    finally:
        _requested.reset(token)


def is_requested() -> bool:
    return _requested.get() is not None


def target() -> Target:
    return _requested.get() or Target()


def in_xla() -> bool:
    return not tf.executing_eagerly() and GraphOrParentsInXlaContext(
        tf.compat.v1.get_default_graph()
    )
