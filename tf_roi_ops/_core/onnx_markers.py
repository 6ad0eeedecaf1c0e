"""Stands for an ONNX node in a TensorFlow graph, until tf2onnx converts it.

TensorFlow has no op for `RoiAlign` or `GridSample`. So the graph gets a call of Python, which never
runs, and whose token holds the node's type and attributes.
"""

import json
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

_PREFIX = "tf_roi_ops.onnx:"
MARKER_OPSET = 16  # Before it, RoiAlign is half a pixel off, and there is no GridSample.


def marker(
    op: str,
    inputs: Sequence[tf.Tensor],
    attrs: dict[str, Any],
    shape: Sequence[int | None],
    dtype: tf.DType = tf.float32,
) -> tf.Tensor:
    token = _PREFIX + json.dumps([op, attrs])
    [result] = tf.raw_ops.PyFunc(input=inputs, token=token, Tout=[dtype])
    result.set_shape(shape)
    return result


def convert_marker(graph: Any, node: Any, *_: Any) -> None:
    """The handler that tells tf2onnx what to make of a marker."""
    token = node.get_attr_str("token")
    if not token.startswith(_PREFIX):
        raise ValueError(f"ONNX has no operator for {node.name}, which calls Python.")
    node.type, attrs = json.loads(token.removeprefix(_PREFIX))
    node.attr.clear()
    for name, value in attrs.items():
        node.set_attr(name, value)


def where(condition: tf.Tensor, chosen: Any, other: tf.Tensor) -> tf.Tensor:
    """ONNX's own `Where`, in the shape of `other`. tf2onnx would make products of a `tf.where`."""
    inputs = [condition, tf.convert_to_tensor(chosen, other.dtype), other]
    return marker("Where", inputs, {}, other.shape, other.dtype)
