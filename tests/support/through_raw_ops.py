"""Runs one compiled op in TensorFlow, with no public function around it."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tests.harness.client import attr_text
from tests.support.through_tensorflow import in_mode, to_numpy
from tf_roi_ops._core import raw_ops

OP_NAMES = set(raw_ops.names())


def tensors_for(call):
    return [
        tf.constant(np.asarray(x).astype(tf.as_dtype(t).as_numpy_dtype)) for x, t in call.inputs
    ]


def run_op(call, mode="eager"):
    """Answers a RawCall as the harness does."""
    attrs = {name: tuple(x) if isinstance(x, list) else x for name, x in call.attrs.items()}
    for attr in op_def_registry.get(raw_ops.PREFIX + call.op).attr:
        if attr.type == "string" and attr.name in attrs:
            attrs[attr.name] = attr_text(attrs[attr.name])
    inputs = tensors_for(call)
    if levels := attrs.pop("levels", 0):
        inputs[:levels] = [inputs[:levels]]
    outputs = in_mode(lambda *inputs: raw_ops.call(call.op, *inputs, **attrs), mode)(*inputs)
    return [to_numpy(x) for x in tf.nest.flatten(outputs)]
