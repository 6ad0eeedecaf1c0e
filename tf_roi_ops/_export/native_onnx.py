"""ONNX nodes that call our own kernels, and the library that runs them in ONNX Runtime.

cc/kernels/adapters/onnxruntime/custom_ops.cc describes a node.
"""

import importlib.metadata
import json
import shlex
import sys
from pathlib import Path
from typing import Any

from tf_roi_ops._core import raw_ops
from tf_roi_ops._core.tf_internals import op_def_registry
from tf_roi_ops._runtime.build import ONNXRUNTIME

DOMAIN = "tf_roi_ops"
_LIBRARY = Path(__file__).resolve().parents[1] / ONNXRUNTIME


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
            f"tf_roi_ops: {_LIBRARY} was not built. Run `{_command_that_builds_it()}`. It needs "
            "micromamba, or ORT_INCLUDE set to a folder that holds onnxruntime_c_api.h."
        )
    return str(_LIBRARY)


def _command_that_builds_it() -> str:
    """For a checkout, or for the source from which pip installed this package."""
    above = _LIBRARY.parents[1]
    if (above / "cc" / "build.mk").exists():
        return shlex.join(["make", "-C", str(above), "onnxruntime"])
    found = importlib.metadata.distributions(name="tf_roi_ops", path=[str(above)])
    origin = json.loads(next((x.read_text("direct_url.json") for x in found), None) or "{}")
    source = origin.get("url", "<source>")
    if vcs := origin.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}@{vcs['commit_id']}"
    pip = f"{shlex.quote(sys.executable)} -m pip install --force-reinstall --no-deps --no-cache-dir"
    return f"TF_ROI_OPS_ONNXRUNTIME=1 {pip} {shlex.quote(source)}"


def handlers() -> dict[str, Any]:
    """For each of our ops, the handler that tells tf2onnx what to make of it."""
    return {raw_ops.PREFIX + name: _convert for name in raw_ops.names()}


def _convert(graph: Any, node: Any, *_: Any) -> None:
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
