"""Rewrites what tf2onnx writes where a runtime would refuse it, or get it wrong."""

from collections.abc import Iterator, Sequence
from typing import Any

import onnx


def graphs_in(graph: Any) -> Iterator[Any]:
    """A graph, and the branches and loop bodies within it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def repair(model: onnx.ModelProto) -> None:
    """Rewrites, in place, the nodes from tf2onnx that a runtime would misread or warn about."""
    graphs = list(graphs_in(model.graph))
    constants = {tensor.name: tensor for graph in graphs for tensor in graph.initializer}
    for node in (node for graph in graphs for node in graph.node):
        if node.op_type == "Reshape" and node.input[1] not in constants and not node.attribute:
            # A length of 0, as with no boxes, would otherwise mean "as in the input".
            node.attribute.append(onnx.helper.make_attribute("allowzero", 1))
        if node.op_type == "Expand" and getattr(constants.get(node.input[1]), "dims", None) == [0]:
            # To broadcast to a scalar does nothing, but OpenVINO adds an axis.
            node.op_type = "Identity"
            del node.input[1]
        if node.op_type in ("Greater", "GreaterOrEqual"):
            # With AVX-512, OpenVINO takes NaN to be greater than a number. `Less` is right.
            node.op_type = node.op_type.replace("Greater", "Less")
            node.input.reverse()
    for graph in graphs:  # Outer ones first, as a nested loop may refer to what they rename.
        for node in [node for node in graph.node if node.op_type == "Loop"]:
            _hoist_invariants(node, graph)
    used = {name for graph in graphs for node in graph.node for name in node.input}
    for graph in graphs:  # ONNX Runtime warns of each constant that is no longer used.
        kept = used | {value.name for value in graph.output}
        for tensor in [tensor for tensor in graph.initializer if tensor.name not in kept]:
            graph.initializer.remove(tensor)


def name_outputs(model: onnx.ModelProto, names: Sequence[str]) -> None:
    """Renames the first outputs. If an input has a name already, the output's ends in `_out`."""
    graphs = list(graphs_in(model.graph))
    values = [x for g in graphs for x in (*g.input, *g.output, *g.value_info, *g.initializer)]
    taken, new = {value.name for value in values}, {}
    for output, name in zip(model.graph.output, names, strict=False):
        while name in taken:
            name += "_out"
        new[output.name] = name
    for value in values:
        value.name = new.get(value.name, value.name)
    for node in (node for graph in graphs for node in graph.node):
        node.input[:] = [new.get(name, name) for name in node.input]
        node.output[:] = [new.get(name, name) for name in node.output]


def _hoist_invariants(loop: onnx.NodeProto, graph: onnx.GraphProto) -> None:
    """Makes a loop's body read from outside what it only passes on to the next iteration.

    TensorFlow carries every tensor that a body uses. OpenVINO refuses a body in which an input is
    also an output.
    """
    body, outer = loop.attribute[0].g, {}
    # Carried value k is input k + 2 of the loop and its body, and output k + 1 of the body.
    for k in reversed(range(len(loop.input) - 2)):
        if body.input[k + 2].name == body.output[k + 1].name:
            outer[body.input[k + 2].name] = loop.input[k + 2]
            if k < len(loop.output):
                same = onnx.helper.make_node("Identity", [loop.input[k + 2]], [loop.output[k]])
                graph.node.insert(list(graph.node).index(loop), same)
                del loop.output[k]
            del loop.input[k + 2], body.input[k + 2], body.output[k + 1]
    for inner in graphs_in(body):
        for node in inner.node:
            node.input[:] = [outer.get(name, name) for name in node.input]
