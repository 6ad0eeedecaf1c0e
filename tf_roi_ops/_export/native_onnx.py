"""ONNX nodes that call our own kernels, and the library that runs them in ONNX Runtime.

cc/kernels/adapters/onnxruntime/custom_ops.cc describes a node.
"""

import json
from pathlib import Path
from typing import Any

from tf_roi_ops._core import raw_ops
from tf_roi_ops._core.tf_internals import op_def_registry

DOMAIN = "tf_roi_ops"
_LIBRARY = Path(__file__).resolve().parents[1] / "libroi_onnxruntime.so"


def onnxruntime_library() -> str:
    """Finds the library with which ONNX Runtime runs a file from `export(..., ops="native")`.

    Give it to `SessionOptions.register_custom_ops_library`. It needs neither TensorFlow nor Python,
    so a server can take a copy of it alone.

    Returns:
        The library's path.

    Raises:
        FileNotFoundError: If it was not built. The message has the command that builds it.
    """
    if not _LIBRARY.exists():
        raise FileNotFoundError(
            f"tf_roi_ops: {_LIBRARY} was not built. Run `make onnxruntime` in a checkout, which "
            f"writes tf_roi_ops/{_LIBRARY.name} there. The wheel from `make wheel` holds it too."
        )
    return str(_LIBRARY)


def handlers() -> dict[str, Any]:
    """For each of our ops, the handler that tells tf2onnx what to make of it."""
    return {raw_ops.PREFIX + name: (_convert, {}) for name in raw_ops.names()}


def _convert(graph: Any, node: Any, **_: Any) -> None:
    def text(value: Any) -> str:
        if isinstance(value, list):
            return ",".join(map(text, value))
        return value.decode() if isinstance(value, bytes) else str(value)

    # Types are left out, as the kernels read them off their tensors.
    names = [x.name for x in op_def_registry.get(node.type).attr if x.type != "type"]
    words = [f"{name}={text(node.get_attr_value(name))}" for name in names]
    node.attr.clear()
    node.set_attr("attributes", " ".join(words).encode())
    node.set_attr(
        "results", json.dumps([(graph.get_dtype(x), graph.get_shape(x)) for x in node.output])
    )
    node.type, node.domain = node.type.removeprefix(raw_ops.PREFIX), DOMAIN


def declare_results(graph: Any) -> None:
    """States the types of our nodes' results in a graph, as the runtime cannot infer them.

    The types come from each node's `results` attribute, which survives renaming by tf2onnx.
    """
    import onnx

    declared = {value.name for value in [*graph.output, *graph.value_info]}
    for node in (node for node in graph.node if node.domain == DOMAIN):
        [results] = [attribute for attribute in node.attribute if attribute.name == "results"]
        for name, (dtype, shape) in zip(node.output, json.loads(results.s), strict=True):
            if name not in declared:
                lengths = shape and [None if length < 0 else length for length in shape]
                graph.value_info.append(onnx.helper.make_tensor_value_info(name, dtype, lengths))
        node.attribute.remove(results)
