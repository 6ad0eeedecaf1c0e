"""Calls the native ops by name, and registers their gradients."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, Literal, TypeAlias, get_origin

import tensorflow as tf

from tf_roi_ops._core import eager_calls
from tf_roi_ops._core.options import options_class
from tf_roi_ops._runtime import gpus
from tf_roi_ops._runtime.loader import library

PREFIX = "RoiOps>"
Gradients: TypeAlias = list[tf.Tensor | None]  # One for each input of an op.


def names() -> list[str]:
    """All native ops, without the prefix."""
    return [name.removeprefix("RoiOps_") for name in dir(library.ops) if name.startswith("RoiOps_")]


@functools.cache
def _wrapper_of(op: str) -> Callable[..., Any]:
    return getattr(library.ops, "roi_ops" + re.sub("([A-Z])", r"_\1", op).lower())


def call(op: str, *inputs: Any, **attrs: Any) -> Any:
    """Runs an op. A wrong option or shape is the same `ValueError` in eager mode and in a graph."""
    gpus.warn_once_if_unused()
    try:
        if tf.executing_eagerly():
            return eager_calls.call(_wrapper_of(op), inputs, attrs)
        return _wrapper_of(op)(*inputs, **attrs)
    except tf.errors.InvalidArgumentError as error:
        if message := error.experimental_payloads.get(b"tf_roi_ops/bad_call"):
            raise ValueError(message.decode()) from None
        raise
    except ValueError as error:
        raise ValueError(str(error).partition(" for '{{node ")[0]) from None


def gradient_of(*ops: str) -> Callable[[Callable[..., Any]], None]:
    """A decorator that registers the gradient of these ops. They need not be loaded."""

    def register(gradient: Callable[..., Any]) -> None:
        for op in ops:
            tf.RegisterGradient(PREFIX + op)(gradient)

    return register


def no_gradient(*ops: str) -> None:
    for op in ops:
        tf.no_gradient(PREFIX + op)


def from_attributes(op: str, attributes: dict[str, Any]) -> Any:
    """The inverse of `Options.attributes`."""

    def parse(annotation: Any, value: Any) -> Any:
        value = value.decode() if isinstance(value, bytes) else value
        if not isinstance(value, str) or get_origin(annotation) is Literal:
            return value
        reals = tuple(map(float, value.split(",")))
        return reals if get_origin(annotation.__origin__) is Sequence else reals[0]

    kind = options_class(op)
    present = [option for option in fields(kind) if option.init and option.name in attributes]
    given = {option.name: parse(option.type, attributes[option.name]) for option in present}
    return kind(**given | ({"padding": "same"} if attributes.get("same") else {}))


def options_of(op: tf.Operation) -> Any:
    """The Options that a node was made with."""
    return from_attributes(op.type.removeprefix(PREFIX), attrs_of(op))


def attrs_of(op: tf.Operation, but: str = "") -> dict[str, Any]:
    """The attributes of a node that hold its options, to hand on to the op of a derivative."""
    options = fields(options_class(op.type.removeprefix(PREFIX)))
    values = {option.name: op.get_attr(option.name) for option in options if option.name != but}
    return {name: tuple(x) if isinstance(x, list) else x for name, x in values.items()}


def optional(tensor: tf.Tensor | None, dtype: tf.DType = tf.int64) -> tf.Tensor:
    """An op has no optional inputs, so an empty tensor stands for one that is left out."""
    return tf.constant([], dtype) if tensor is None else tensor
