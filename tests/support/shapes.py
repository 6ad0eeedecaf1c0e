"""Asks shape inference what it knows of a function's results."""

import tensorflow as tf

N = None


def infer(function, *shapes):
    specs = [shape if isinstance(shape, tf.TypeSpec) else tf.TensorSpec(shape) for shape in shapes]
    outputs = (
        tf.function(lambda *xs: function(*xs), autograph=False)
        .get_concrete_function(*specs)
        .structured_outputs
    )
    found = [None if x.shape.rank is None else x.shape.as_list() for x in tf.nest.flatten(outputs)]
    return found[0] if len(found) == 1 else found


def int_spec(*shape):
    return tf.TensorSpec(shape, tf.int32)
