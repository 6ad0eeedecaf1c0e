"""What an ONNX file needs before and after Keras's export."""

import contextlib
import importlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import tensorflow as tf

from tf_roi_ops._core.onnx_markers import MARKER_OPSET, convert_marker
from tf_roi_ops._core.options import Checks
from tf_roi_ops._export import native_onnx
from tf_roi_ops._runtime.loader import library

LEAST_OPSET = 14  # Before it, `Reshape` cannot give a length of 0.
OPSET = 18  # The last that tf2onnx writes.


def arguments(check: Checks, model: Any, ops: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Checks the arguments for ONNX, and completes them for `model.export`."""
    import keras

    opset = check.number("opset_version", kwargs.get("opset_version") or OPSET, whole=True)
    least = MARKER_OPSET if ops == "standard" else LEAST_OPSET
    if opset < least:
        raise check.error(ValueError, "opset_version", f"be at least {least}", opset)
    if ops == "native" and library is None:
        raise ImportError('export: ops="native" needs the compiled ops, and they are not loaded.')
    if any(layer.compute_dtype == "bfloat16" for layer in model._flatten_layers()):
        rule = "not compute in bfloat16, which tf2onnx cannot convert"
        advice = "one that does. Build it again under the float32 policy, and give it the weights"
        raise check.error(ValueError, "model", rule, advice)
    kwargs = kwargs | {"opset_version": opset}
    if isinstance(model, keras.Function) and kwargs.get("input_signature") is None:
        # Or Keras refuses a functional model that has not been called, such as a loaded one.
        kwargs["input_signature"] = [
            keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), model.input)
        ]
    return kwargs


@contextlib.contextmanager
def handling_our_ops(ops: str) -> Iterator[None]:
    """Teaches tf2onnx our markers or our native ops, for the time of one export.

    Its handlers are global, and Keras has no argument for them.
    """
    try:
        importlib.import_module("tf2onnx.onnx_opset")  # Registers its own.
        handlers = importlib.import_module("tf2onnx.handler")
        optimizers = importlib.import_module("tf2onnx.optimizer")._optimizers
    except ImportError as error:
        raise ImportError(
            "export: ONNX needs the package's `onnx` extra. Run `pip install 'tf2onnx>=1.17'`."
        ) from error
    ours = native_onnx.handlers() if ops == "native" else {"PyFunc": (convert_marker, {})}
    with (
        mock.patch.dict(handlers.tf_op.get_opsets()[""][LEAST_OPSET], ours),
        mock.patch.dict(optimizers),
        # It would warn of each marker, whose shape TensorFlow cannot infer.
        mock.patch.object(logging.getLogger("tf2onnx.shape_inference"), "disabled", True),
    ):
        del optimizers["reshape_optimizer"]  # It writes shapes with -1, which no empty tensor fits.
        yield


def finish(path: Path, ops: str, output_names: Sequence[str]) -> None:
    """Completes what tf2onnx has written, and checks the file."""
    import onnx

    from tf_roi_ops._export.onnx_precision import keep_our_ops_in_float32
    from tf_roi_ops._export.onnx_repairs import graphs_in, name_outputs, repair

    model = onnx.load(path)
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
    onnx.checker.check_model(model)  # tf2onnx only logs what it cannot convert.
    onnx.save(model, path)
