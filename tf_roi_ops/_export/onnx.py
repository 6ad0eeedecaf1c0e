"""What an ONNX file needs before and after Keras's export."""

import contextlib
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import tensorflow as tf

from tf_roi_ops._core.onnx_markers import MARKER_OPSET, convert_marker
from tf_roi_ops._core.options import Checks

LEAST_OPSET = 14  # Before it, `Reshape` cannot give a length of 0.
OPSET = 18  # The last that tf2onnx writes.


def arguments(check: Checks, model: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Checks the arguments for ONNX, and completes them for `model.export`."""
    import keras

    opset = check.number("opset_version", kwargs.get("opset_version") or OPSET, whole=True)
    if opset < LEAST_OPSET:
        raise check.error(ValueError, "opset_version", f"be at least {LEAST_OPSET}", opset)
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
def handling_markers() -> Iterator[None]:
    """Teaches tf2onnx our markers, for the time of one export.

    Its handlers are global, and Keras has no argument for them.
    """
    try:
        importlib.import_module("tf2onnx.onnx_opset")  # Registers its own.
        handlers = importlib.import_module("tf2onnx.handler")
    except ImportError as error:
        raise ImportError(
            "export: ONNX needs the package's `onnx` extra. Run `pip install 'tf2onnx>=1.17'`."
        ) from error
    of_opset = handlers.tf_op.get_opsets()[""][MARKER_OPSET]
    with mock.patch.dict(of_opset, PyFunc=(convert_marker, {})):
        yield


def finish(path: Path) -> None:
    """Mends what tf2onnx gets wrong for empty tensors, and checks the file."""
    import onnx

    model = onnx.load(path)
    nodes = list(_nodes_of(model.graph))
    # A length of 0, as with no boxes, would otherwise mean "as in the input".
    made = {name for node in nodes if node.op_type != "Constant" for name in node.output}
    for node in nodes:
        if node.op_type == "Reshape" and node.input[1] in made and not node.attribute:
            node.attribute.append(onnx.helper.make_attribute("allowzero", 1))
    onnx.checker.check_model(model)  # tf2onnx only logs what it cannot convert.
    onnx.save(model, path)


def _nodes_of(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes_of(attribute.g)
