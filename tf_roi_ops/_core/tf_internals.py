"""Everything that this package takes from TensorFlow's private API.

A new release of TensorFlow may move any of these, so they are gathered in one place.
"""
# ruff: noqa: F401

from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_remove_dynamic_dimension_size
from tensorflow.python.eager.backprop import record_gradient
from tensorflow.python.eager.forwardprop_util import pack_tangents
from tensorflow.python.eager.record import record_operation, should_record_backprop, stop_recording
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops.control_flow_util import GraphOrParentsInXlaContext
from tensorflow.python.ops.gradients_util import PossibleTapeGradientTypes


class NoAutoGraph:
    """`no_autograph` for the instances of a class with `__call__`, which no decorator can mark."""

    autograph_info__ = None  # The attribute by which `do_not_convert` marks a function.


def wants_gradient(op: object, position: int) -> bool:
    """Whether anyone asks for the gradient by an op's input. A graph prunes it if nobody does."""
    return position not in (getattr(op, "skip_input_indices", None) or ())


def is_endless(dataset: Any) -> bool:
    """Whether a `tf.data.Dataset` repeats for ever. After a filter, its cardinality is unknown."""
    length, sources = dataset.cardinality(), dataset._inputs()
    if length != tf.data.UNKNOWN_CARDINALITY or "Take" in type(dataset).__name__:
        return bool(length == tf.data.INFINITE_CARDINALITY)
    return bool(sources) and all(map(is_endless, sources))
