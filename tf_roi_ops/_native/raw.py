"""Calls the compiled ops, and registers their gradients."""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_roi_ops._derivatives import refuse_second_derivative
from tf_roi_ops._native import gpus
from tf_roi_ops._native.loader import raw_ops
from tf_roi_ops._options import Options

PREFIX = "RoiOps>"
OPS = {name.removeprefix("RoiOps_") for name in dir(raw_ops) if name.startswith("RoiOps_")}


@functools.cache
def wrapper_of(op: str) -> Callable[..., Any]:
    return getattr(raw_ops, "roi_ops" + re.sub("([A-Z])", r"_\1", op).lower())


def call(op: str, *inputs: Any, **attrs: Any) -> Any:
    """Runs an op. A wrong option or shape is the same `ValueError` in eager mode and in a graph."""
    gpus.warn_once_if_unused()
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


def no_second_derivative(op: str) -> None:
    gradient_of(op)(lambda node, upstream: refuse_second_derivative(node.inputs, upstream))


def attrs_of(op: tf.Operation, options: type[Options], but: str = "") -> dict[str, Any]:
    """The attributes that hold the options, to hand on to the op of a derivative."""
    names = [option.name for option in dataclasses.fields(options)]
    return {name: op.get_attr(name) for name in names if name != but}


def is_wanted(op: tf.Operation, position: int) -> bool:
    """Whether anyone asks for the gradient of an input. A graph prunes it if nobody does."""
    return position not in (getattr(op, "skip_input_indices", None) or ())


def optional(indices: tf.Tensor | None) -> tf.Tensor:
    return tf.constant([], tf.int64) if indices is None else indices
