"""The ways to surround a call.

A context takes a Call and the function or layer that it made. It returns a program and that
program's arguments. Run eagerly, each is plain Python around the call, which gives the results to
expect from a graph.
"""

import numpy as np
import tensorflow as tf

from tests.contexts.calls import OF_BOXES

each = tf.nest.map_structure


def results_of(function, inputs):
    return tf.nest.flatten(function(*inputs))


def zeros_like_results(call):
    return each(np.zeros_like, results_of(call.make(), call.inputs()))


def varied(inputs, k):
    """The inputs, of which the first is scaled by a step's number. The others stay captured."""

    def scaled(x):
        return x * (1 + tf.cast(k, x.dtype) / 8) if x.dtype.is_floating else x

    return [each(scaled, inputs[0]), *inputs[1:]]


def cond(call, function):
    zeros = zeros_like_results(call)

    def program(inputs, flag):
        return tf.cond(flag, lambda: results_of(function, inputs), lambda: each(tf.constant, zeros))

    return program, (call.inputs(), tf.constant(True))


def while_loop(call, function):
    zeros = zeros_like_results(call)

    def program(inputs, steps):
        def step(k, totals):
            return k + 1, each(tf.add, totals, results_of(function, varied(inputs, k)))

        start = 0, each(tf.constant, zeros)
        return tf.while_loop(lambda k, _: k < steps, step, start, maximum_iterations=2)[1]

    return program, (call.inputs(), tf.constant(2))


def map_fn(call, function):
    specs = [tf.TensorSpec(x.shape, x.dtype) for x in zeros_like_results(call)]
    first, *others = call.inputs()

    def program(firsts, others):
        def step(first):
            return results_of(function, [first, *others])

        return tf.map_fn(step, firsts, fn_output_signature=specs)

    return program, (each(lambda x: tf.stack([x, x[::-1]]), first), others)


def slices(call, function):
    def program(stacks):
        return results_of(function, each(lambda x: x[1], stacks))

    return program, (each(lambda x: tf.stack([x[::-1], x]), call.inputs()),)


def masked(call, function):
    """A number of boxes, or else of images, that XLA learns only as it runs."""
    has_boxes = [name in OF_BOXES for name in call.input_names]
    keep = np.arange(32) % 3 > 0 if any(has_boxes) else np.array([False, True])

    def program(inputs, keep):
        def some(x, is_of_boxes):
            if not any(has_boxes):
                return tf.boolean_mask(x, keep)
            return tf.boolean_mask(x, keep, axis=1) if is_of_boxes else x

        return results_of(function, list(map(some, inputs, has_boxes)))

    return program, (call.inputs(), tf.constant(keep))


CONTEXTS = [cond, while_loop, map_fn, slices, masked]


def with_gradients(program, function):
    """A program that also gives the gradients by its float arguments and by a layer's weights."""

    def step(*arguments):
        floats = [x for x in tf.nest.flatten(arguments) if x.dtype.is_floating]
        sources = floats + list(getattr(function, "trainable_weights", []))
        with tf.GradientTape() as tape:
            tape.watch(floats)
            results = tf.nest.flatten(program(*arguments))
            terms = [tf.reduce_sum(tf.sin(x)) for x in results if x.dtype.is_floating]
            total = sum(terms, tf.constant(0.0))
        found = tape.gradient(total, sources) if sources else []
        return results, [
            tf.zeros_like(x) if g is None else tf.convert_to_tensor(g)
            for g, x in zip(found, sources, strict=True)
        ]

    return step


def assert_close(actual, expected):
    for kind, ours, theirs in zip(("result", "gradient"), actual, expected, strict=True):
        for k, (a, b) in enumerate(zip(ours, theirs, strict=True)):
            assert np.isfinite(b).all()
            np.testing.assert_allclose(a, b, 1e-4, 1e-4, err_msg=f"{kind} {k}", strict=True)
