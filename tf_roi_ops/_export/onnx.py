"""Writes an ONNX file."""

import importlib.util
import logging
import threading
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.checks import Checks
from tf_roi_ops._core.keras_internals import input_signature_of, layers_within
from tf_roi_ops._core.onnx_markers import MARKER_OPSET, convert_marker
from tf_roi_ops._core.public import field_of
from tf_roi_ops._export import native_onnx, tf2onnx_internals
from tf_roi_ops._runtime.loader import library

LEAST_OPSET = 14  # Before it, `Reshape` cannot give a length of 0.
OPSET = 18  # The last that tf2onnx writes.


_ONE_AT_A_TIME = threading.Lock()  # tf2onnx keeps the handlers of a conversion in a global.

# tf2onnx would warn of each marker, whose shape TensorFlow cannot infer.
logging.getLogger("tf2onnx.shape_inference").addFilter(
    lambda record: f"{context.OUR_SCOPE}/" not in record.getMessage()
)


def target_for(check: Checks, model: keras.Model, ops: str, opset: int | None) -> context.Target:
    """Checks that such a file can be written, and says what its runtime can do."""
    opset = check.number("opset_version", opset or OPSET, whole=True)
    least = MARKER_OPSET if ops == "standard" else LEAST_OPSET
    if opset < least:
        raise check.error(ValueError, "opset_version", f"be at least {least}", opset)
    if ops == "native" and library is None:
        raise ImportError('export: ops="native" needs the native ops, and they are not loaded.')
    if any(layer.compute_dtype == "bfloat16" for layer in layers_within(model)):
        rule = "not compute in bfloat16, which tf2onnx cannot convert"
        advice = "one that does. Build it again under the float32 policy, and give it the weights"
        raise check.error(ValueError, "model", rule, advice)
    if not importlib.util.find_spec("tf2onnx"):
        raise ImportError(
            "export: ONNX needs the package's `onnx` extra. Run `pip install 'tf2onnx==1.17.*'`."
        )
    return context.Target(
        is_exported=True,
        is_tensorflow=False,
        has_our_kernels=ops == "native",
        has_loops=ops != "standard",
        onnx_opset=opset,
    )


def write(model: keras.Model, path: Path, ops: str, signature: Any) -> None:
    """Converts the model for the current target. Keras's export cannot pass on our handlers."""
    import onnx

    if signature is None and isinstance(model, keras.Function):
        # Keras's own signature would drop a batch size that the model's inputs fix.
        signature = [
            keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), model.input)
        ]
    names: list[str] = []

    def serve(*args: Any) -> Any:  # Inputs with no name of their own are named after `args`.
        outputs = model(*args)
        names[:] = _field_names(outputs)
        return outputs

    endpoint = keras.export.ExportArchive().add_endpoint(
        "serve", serve, signature or input_signature_of(model)
    )
    handlers = native_onnx.handlers() if ops == "native" else {"PyFunc": convert_marker}
    with _ONE_AT_A_TIME:
        function, opset = endpoint.get_concrete_function(), context.target().onnx_opset
        converted = tf2onnx_internals.convert(function, opset, handlers)
    _finish(converted, ops, names)
    onnx.checker.check_model(converted)  # tf2onnx only logs what it cannot convert.
    onnx.save(converted, path)


def _field_names(outputs: Any) -> list[str]:
    """The fields of a named tuple, or of one of ours that Keras has reloaded as a list."""
    if not isinstance(outputs, list | tuple) or not all(isinstance(x, tf.Tensor) for x in outputs):
        return []
    names = [name for name in getattr(outputs, "_fields", map(field_of, outputs)) if name]
    return names if len(set(names)) == len(outputs) else []


def _finish(model: Any, ops: str, output_names: list[str]) -> None:
    """Completes what tf2onnx has made."""
    import onnx

    from tf_roi_ops._export.onnx_precision import keep_our_ops_in_float32
    from tf_roi_ops._export.onnx_repairs import graphs_in, name_outputs, repair

    graphs = list(graphs_in(model.graph))
    nodes = [node for graph in graphs for node in graph.node]
    if any(node.domain == native_onnx.DOMAIN for node in nodes):
        model.opset_import.append(onnx.helper.make_opsetid(native_onnx.DOMAIN, 1))
        for graph in graphs:
            native_onnx.declare_results(graph)
    repair(model)
    if ops == "exact":
        keep_our_ops_in_float32(model)
    name_outputs(model, output_names)
