"""Runs a case through the public functions."""

import numpy as np
import tensorflow as tf

import tf_roi_ops
from tests.cases.case import FEATURE_INPUTS, Result


def tensors_of(case):
    def convert(name, array):
        tensor = tf.constant(array)
        return tf.cast(tensor, case.dtype) if name in FEATURE_INPUTS else tensor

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


def run_case(case, mode="eager", device="/CPU:0"):
    """`mode` is "eager", "function" or "xla"."""

    def step(inputs, upstream):
        sources = {name: inputs[name] for name in case.wrt}
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = outputs_of(case, inputs)
        return outputs, tape.gradient(outputs[0], sources, upstream) if sources else {}

    if mode != "eager":
        step = tf.function(step, autograph=False, jit_compile=mode == "xla")
    with tf.device(device):
        upstream = tf.cast(case.upstream, case.dtype) if case.wrt else None
        outputs, gradients = step(tensors_of(case), upstream)
    assert all(x.dtype in (case.dtype, tf.int32) for x in outputs)

    def to_numpy(x):
        return np.asarray(tf.cast(x, tf.float32) if x.dtype == tf.bfloat16 else x)

    return Result(*tf.nest.map_structure(to_numpy, (outputs, gradients)))
