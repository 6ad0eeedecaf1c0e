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
from tf_roi_ops._options import Options, from_attributes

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


def tangent_of(op: str) -> Callable[[Callable[[tf.Operation, tf.Tensor], tf.Tensor]], Any]:
    """For an op that gives the gradient of boxes, with the upstream gradient as its last input.

    Forward mode differentiates it by that input, which gives the forward op's `tangent(op, moves)`.
    """

    def register(tangent: Callable[[tf.Operation, tf.Tensor], tf.Tensor]) -> None:
        @gradient_of(op)
        def _(node: tf.Operation, moves: tf.Tensor) -> list[tf.Tensor | None]:
            *inputs, upstream = node.inputs
            gradients: list[tf.Tensor | None] = [None] * len(inputs)
            if any(x.dtype.is_floating and is_wanted(node, k) for k, x in enumerate(inputs)):
                gradients = refuse_second_derivative(inputs, moves)
            if not is_wanted(node, len(inputs)):
                return [*gradients, None]
            if any(x.shape.rank is None for x in inputs):  # Stock ops work the tangent out.
                return [*gradients, refuse_second_derivative([upstream], moves)[0]]
            # A function under two tapes asks for it with zeros, and should not pay.
            any_move = tf.reduce_any(tf.not_equal(moves, 0))
            change = tf.cond(
                any_move, lambda: tangent(node, moves), lambda: tf.zeros_like(upstream)
            )
            return [*gradients, change]

    return register


def options_of(op: tf.Operation, kind: type[Options]) -> Any:
    return from_attributes(kind, attrs_of(op, kind))


def attrs_of(op: tf.Operation, options: type[Options], but: str = "") -> dict[str, Any]:
    """The attributes that hold the options, to hand on to the op of a derivative."""
    names = [option.name for option in dataclasses.fields(options)]
    return {name: op.get_attr(name) for name in names if name != but}


def is_wanted(op: tf.Operation, position: int) -> bool:
    """Whether anyone asks for the gradient of an input. A graph prunes it if nobody does."""
    return position not in (getattr(op, "skip_input_indices", None) or ())


def optional(tensor: tf.Tensor | None, dtype: tf.DType = tf.int64) -> tf.Tensor:
    return tf.constant([], dtype) if tensor is None else tensor
