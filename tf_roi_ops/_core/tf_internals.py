"""Everything that this package takes from TensorFlow's private API.

A new release of TensorFlow may move any of these, so they are gathered in one place.
"""

from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_remove_dynamic_dimension_size
from tensorflow.python.eager.backprop import record_gradient
from tensorflow.python.eager.forwardprop_util import pack_tangents
from tensorflow.python.eager.record import record_operation, should_record_backprop, stop_recording
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops.control_flow_util import GraphOrParentsInXlaContext
from tensorflow.python.ops.gradients_util import PossibleTapeGradientTypes

__all__ = [
    "GraphOrParentsInXlaContext",
    "PossibleTapeGradientTypes",
    "op_def_registry",
    "pack_tangents",
    "record_gradient",
    "record_operation",
    "should_record_backprop",
    "stop_recording",
    "xla_remove_dynamic_dimension_size",
]
