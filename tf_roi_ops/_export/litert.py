"""What a model needs before Keras converts it to LiteRT."""

from typing import Any

import keras
import tensorflow as tf


class WithCopiedOutputs(keras.Model):
    """A model that copies each output that could be empty.

    LiteRT keeps the old buffer of a tensor that a `Reshape` makes empty, as with no boxes, and then
    refuses to read it: "Invalid tensor size". The result of a gather does not have that fault.
    """

    def __init__(self, model: keras.Model) -> None:
        super().__init__(name="export", autocast=False)
        self.model, self.built = model, True

    def call(self, *inputs: Any, training: bool = False) -> Any:
        def copy(x: Any) -> Any:
            if not isinstance(x, tf.Tensor) or x.shape.is_fully_defined():
                return x
            return tf.ensure_shape(tf.gather(x, tf.range(tf.shape(x)[0])), x.shape)

        return tf.nest.map_structure(copy, self.model(*inputs, training=training))
