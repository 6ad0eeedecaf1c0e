"""Calls the compiled ops, from the public functions and from their gradients."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from tf_roi_ops._build_info import warn_once_of_unused_gpu
from tf_roi_ops._loader import raw_ops

PREFIX = "RoiOps>"


@functools.cache
def wrapper_of(op: str) -> Callable[..., Any]:
    return getattr(raw_ops, "roi_ops" + re.sub("([A-Z])", r"_\1", op).lower())


def call(op: str, *inputs: Any, **attrs: Any) -> Any:
    """Runs an op. A wrong option or shape is the same `ValueError` in eager mode and in a graph."""
    warn_once_of_unused_gpu()
    try:
        return wrapper_of(op)(*inputs, **attrs)
    except tf.errors.InvalidArgumentError as error:
        if message := error.experimental_payloads.get(b"tf_roi_ops/bad_call"):
            raise ValueError(message.decode()) from None
        raise
    except ValueError as error:
        raise ValueError(str(error).partition(" for '{{node ")[0]) from None


def gradient_of(op: str) -> Callable[[Callable[..., Any]], Any]:
    return tf.RegisterGradient(PREFIX + op)


def no_gradient(*ops: str) -> None:
    for op in ops:
        tf.no_gradient(PREFIX + op)


def attrs_of(op: tf.Operation, names: Iterable[str]) -> dict[str, Any]:
    return {name: op.get_attr(name) for name in names}


def is_wanted(op: tf.Operation, position: int) -> bool:
    """Whether anyone asks for the gradient of an input. A graph prunes it if nobody does."""
    return position not in (getattr(op, "skip_input_indices", None) or ())


def absent(dtype: tf.DType) -> tf.Tensor:
    """Stands for an optional input."""
    return tf.constant([], dtype)


def refuse_second_derivative(op: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor | None]:
    """The gradient of an op that computes a gradient for boxes.

    A `tf.function` under two tapes differentiates every op in it, wanted or not. The refusal thus
    waits for a gradient other than zero. XLA drops assertions, so there the answer is NaN.
    """
    unused = tf.reduce_all(tf.equal(upstream, 0))
    message = "tf_roi_ops: a gradient with respect to boxes cannot be differentiated again."
    with tf.control_dependencies([tf.debugging.Assert(unused, [message])]):
        value = tf.where(unused, 0.0, float("nan"))
    return [
        tf.fill(tf.shape(x), tf.cast(value, x.dtype)) if x.dtype.is_floating else None
        for x in op.inputs
    ]
