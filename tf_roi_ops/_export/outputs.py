"""Sees and changes a model's outputs while Keras exports it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import tensorflow as tf

from tf_roi_ops._core.public import field_of


def passing_through(model: Any, function: Callable[[Any], Any]) -> AbstractContextManager[Any]:
    """Within this context, the model gives `function` of its outputs."""
    call = model.call
    return mock.patch.object(model, "call", lambda *args, **kwargs: function(call(*args, **kwargs)))


def copies_for_litert(outputs: Any) -> Any:
    """Copies each output that could be empty.

    LiteRT keeps the old buffer of a tensor that a `Reshape` makes empty, as with no boxes, and then
    refuses to read it: "Invalid tensor size". The result of a gather does not have that fault.
    """

    def copy(x: Any) -> Any:
        if not isinstance(x, tf.Tensor) or x.shape.is_fully_defined():
            return x
        return tf.ensure_shape(tf.gather(x, tf.range(tf.shape(x)[0])), x.shape)

    return tf.nest.map_structure(copy, outputs)


def field_names(outputs: Any) -> list[str]:
    """The fields of a named tuple, or of one of ours that Keras has reloaded as a list."""
    if not isinstance(outputs, list | tuple) or not all(isinstance(x, tf.Tensor) for x in outputs):
        return []
    names = [name for name in getattr(outputs, "_fields", map(field_of, outputs)) if name]
    return names if len(set(names)) == len(outputs) else []
