"""Puts a call that the compiled ops accepted through both back ends, and compares the values."""

import numpy as np
import tensorflow as tf

from tests.fuzz.oracles import largest_finite, scale_of
from tests.support.case import RELATIVE_ERROR
from tests.support.through_raw_ops import tensors_for
from tests.support.through_tensorflow import to_numpy


def run(backend, function, inputs):
    floats = [x for x in inputs if x.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(floats)
        outputs = [x for x in tf.nest.flatten(function(backend, *inputs)) if x is not None]
    gradients = []
    if outputs[0].dtype.is_floating:
        upstream = np.random.default_rng(0).uniform(-1, 1, outputs[0].shape)
        gradients = tape.gradient(outputs[0], floats, tf.cast(upstream, outputs[0].dtype))
    return outputs, gradients


def compare(family, call):
    """`family` is a fuzz.py. Returns whether it compared the call."""
    function = family.on_back_end(call)
    if not function:
        return False
    inputs = tensors_for(call)
    try:
        outputs, gradients = run(family.BACK_ENDS[0], function, inputs)
    except tf.errors.ResourceExhaustedError:  # The gradient of an empty map with huge sides.
        return False
    portable_outputs, portable_gradients = run(family.BACK_ENDS[1], function, inputs)

    scale = scale_of(call, family)
    for ours, theirs in zip(outputs, portable_outputs, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), (call.op, call.attrs)
        if ours.dtype.is_integer or scale < 1e30:
            assert_close(theirs, ours, scale, call)
    tame = all(np.all(np.abs(x) <= 20) for x, dtype in call.inputs if "float" in dtype)
    for k, (ours, theirs) in enumerate(zip(gradients, portable_gradients, strict=True)):
        is_of_map = k < call.attrs.get("levels", 1) and inputs[k].shape.rank == 4
        if inputs[k].shape == [0]:  # It stands for an input that is left out.
            continue
        assert (ours is None) == (theirs is None), (call.op, call.attrs)
        # The gradient of a box is a sum of differences, which hostile values make meaningless.
        if ours is not None and scale < 1e30 and (tame or is_of_map):
            assert_close(theirs, ours, max(largest_finite(to_numpy(ours)), 1), call)
    return True


def assert_close(theirs, ours, scale, call):
    error = RELATIVE_ERROR.get(ours.dtype.name, 0) * 2
    message = f"{call.op} with {call.attrs}"
    np.testing.assert_allclose(
        to_numpy(theirs), to_numpy(ours), error, error * scale, err_msg=message
    )
