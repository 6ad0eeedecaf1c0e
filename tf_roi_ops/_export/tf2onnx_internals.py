"""Everything that this package takes from tf2onnx's private API. The `onnx` extra caps its version.

Its public `from_function` cannot leave out an optimiser.
"""

from typing import Any

import tensorflow as tf


def convert(function: Any, opset: int, handlers: dict[str, Any]) -> Any:
    """The ONNX model of a concrete function. `handlers` has a function for each op of ours."""
    from tf2onnx import tf_loader
    from tf2onnx.convert import _convert_common, tensor_names_from_structed
    from tf2onnx.optimizer import _get_optimizers

    optimizers = _get_optimizers().copy()
    del optimizers["reshape_optimizer"]  # It writes shapes with -1, which no empty tensor fits.
    inputs, outputs = (
        [x.name for x in tensors if x.dtype != tf.resource]
        for tensors in (function.inputs, function.outputs)
    )
    with tf.device("CPU:0"):
        return _convert_common(
            tf_loader.from_function(function, inputs, outputs),
            name=function.name,
            continue_on_error=True,
            opset=opset,
            custom_op_handlers={op: (handler, []) for op, handler in handlers.items()},
            optimizers=optimizers,
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename=tensor_names_from_structed(function, inputs, outputs),
        )[0]
