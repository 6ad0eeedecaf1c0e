"""Works around a fault of LiteRT's with empty outputs, during Keras's export."""

from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import tensorflow as tf


def copying_outputs(model: Any) -> AbstractContextManager[Any]:
    """Ends the model with a copy of each output that could be empty.

    LiteRT keeps the old buffer of a tensor that a `Reshape` makes empty, as with no boxes, and then
    refuses to read it: "Invalid tensor size". The result of a gather does not have that fault.
    """
    call = model.call

    def copy(x: Any) -> Any:
        if not isinstance(x, tf.Tensor) or x.shape.is_fully_defined():
            return x
        return tf.ensure_shape(tf.gather(x, tf.range(tf.shape(x)[0])), x.shape)

    return mock.patch.object(
        model, "call", lambda *args, **kwargs: tf.nest.map_structure(copy, call(*args, **kwargs))
    )
