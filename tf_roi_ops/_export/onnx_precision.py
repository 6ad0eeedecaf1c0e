"""Keeps OpenVINO from rounding coordinates inside our ops.

On a CPU with bfloat16, OpenVINO by default computes in that type all but a graph's tail: the nodes
from which an output is reached without passing a convolution or a dense layer. Our ops stand before
a head, so a box at x = 1030 would move to 1032. To put them in the tail, a zero that depends on
each is added to an output.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tf_roi_ops._core.context import OUR_SCOPE
from tf_roi_ops._export.onnx_repairs import graphs_in

# Where the tail ends, as in `Graph::EnforceInferencePrecision` of OpenVINO's CPU plugin. Its
# optimiser may read a shape from elsewhere, so that ends it too.
_END_OF_TAIL = ("Conv", "Gemm", "MatMul", "MaxRoiPool", "Resize", "Shape", "Size")


def keep_our_ops_in_float32(model: onnx.ModelProto) -> None:
    graph = model.graph
    tail, ends = {output.name for output in graph.output}, []
    for node in reversed(graph.node):  # Consumers come first.
        if node.op_type in _END_OF_TAIL:
            continue
        if tail.isdisjoint(node.output):
            if OUR_SCOPE not in node.name:
                continue
            ends.append(node.output[0])
        tail.update(node.input)
        for inner in (x for a in node.attribute if a.HasField("g") for x in graphs_in(a.g)):
            tail.update(name for own in inner.node for name in own.input)
    numbers = [x for x in graph.output if x.type.tensor_type.elem_type != TensorProto.BOOL]
    if ends and numbers:
        _add_zeros(graph, ends, numbers[0])


def _add_zeros(graph: onnx.GraphProto, sources: list[str], output: onnx.ValueInfoProto) -> None:
    """Adds `min(0, is_nan(first element))` of each source to an output. No optimiser folds that."""

    def add(op: str, *inputs: str, **attrs: Any) -> str:
        name = f"{OUR_SCOPE}/in_float32/{len(graph.node)}"
        graph.node.append(helper.make_node(op, inputs, [name], name, **attrs))
        return name

    def constant(value: np.ndarray) -> str:
        name = f"{OUR_SCOPE}/in_float32/constant{len(graph.initializer)}"
        graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    before = f"{output.name}/before_zeros"
    for node in (node for inner in graphs_in(graph) for node in inner.node):
        for names in (node.input, node.output):
            names[:] = [before if name == output.name else name for name in names]
    flat, start, stop = (constant(np.array([k])) for k in (-1, 0, 1))
    zero = constant(np.zeros((), np.float32))
    for source in sources:
        first = add(
            "Cast", add("Slice", add("Reshape", source, flat), start, stop), to=TensorProto.FLOAT
        )
        count = add("ReduceSum", add("Cast", add("IsNaN", first), to=TensorProto.FLOAT), keepdims=0)
        zero = add("Min", zero, count)
    add("Add", before, add("Cast", zero, to=output.type.tensor_type.elem_type))
    graph.node[-1].output[0] = output.name
