"""Runs a case through the public functions, on either back end."""

import numpy as np
import tensorflow as tf

import tf_roi_ops
from tests.support.case import FEATURE_INPUTS, Result


def tensors_of(case):
    def convert(name, array):
        tensor = tf.constant(array)
        is_feature = name in FEATURE_INPUTS and tensor.dtype.is_floating
        return tf.cast(tensor, case.dtype) if is_feature else tensor

    return {
        name: [convert(name, x) for x in value] if isinstance(value, list) else convert(name, value)
        for name, value in case.inputs.items()
    }


def outputs_of(case, inputs):
    inputs, options = dict(inputs), dict(case.options)
    row_lengths = options.pop("row_lengths", None)
    if row_lengths is not None:
        inputs["boxes1"] = tf.RaggedTensor.from_row_lengths(inputs["boxes1"], row_lengths)
    outputs = tf.nest.flatten(getattr(tf_roi_ops, case.function)(**inputs, **options))
    return [x if row_lengths is None else x.values for x in outputs]


def in_mode(function, mode):
    """`mode` is "eager", "function" or "xla"."""
    if mode == "eager":
        return function
    return tf.function(function, autograph=False, jit_compile=mode == "xla")


def to_numpy(tensor):
    return np.asarray(tensor, np.float32 if tensor.dtype == tf.bfloat16 else None)


def step_of(case, mode):
    def step(inputs, upstream):
        sources = {name: inputs[name] for name in case.wrt}
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = outputs_of(case, inputs)
        return outputs, tape.gradient(outputs[0], sources, upstream) if sources else {}

    return in_mode(step, mode)


def arguments_of(case):
    return tensors_of(case), tf.cast(case.upstream, case.dtype) if case.wrt else None


def run_case(case, mode="eager", device="/CPU:0"):
    with tf.device(device):
        outputs, gradients = step_of(case, mode)(*arguments_of(case))
    real = case.result_dtype or case.dtype
    assert all(x.dtype in (real, tf.int32, tf.bool) for x in outputs)
    return Result(*tf.nest.map_structure(to_numpy, (outputs, gradients)))
