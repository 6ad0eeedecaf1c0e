"""Everything that this package takes from tf2onnx's private API. The `onnx` extra caps its version.

Its public `from_function` cannot leave out an optimiser.
"""

import copy
from typing import Any

import tensorflow as tf


def convert(function: Any, opset: int, handlers: dict[str, Any]) -> Any:
    """The ONNX model of a concrete function. `handlers` has a function for each op of ours."""
    from tf2onnx import tf_loader, tfonnx
    from tf2onnx.convert import tensor_names_from_structed

    inputs, outputs = (
        [x.name for x in tensors if x.dtype != tf.resource]
        for tensors in (function.inputs, function.outputs)
    )
    with tf.device("CPU:0"):
        frozen = tf_loader.from_function(function, inputs, outputs)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen, name="")
        converted = tfonnx.process_tf_graph(
            graph,
            continue_on_error=True,
            opset=opset,
            custom_op_handlers={op: (handler, []) for op, handler in handlers.items()},
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename=tensor_names_from_structed(function, inputs, outputs),
        )
        return _optimised(converted).make_model(f"converted from {function.name}")


def _optimised(graph: Any) -> Any:
    from tf2onnx.optimizer import _get_optimizers, optimize_graph

    optimizers = _get_optimizers().copy()
    del optimizers["reshape_optimizer"]  # It writes shapes with -1, which no empty tensor fits.
    try:
        return optimize_graph(copy.deepcopy(graph), catch_errors=False, optimizers=optimizers)
    except Exception:  # To skip those that fail, it copies the graph for each, which is slow.
        return optimize_graph(graph, catch_errors=True, optimizers=optimizers)
