"""What the tests of exported files share."""

import keras
import numpy as np


def node_types(graph):
    inner = (node_types(attribute.g) for node in graph.node for attribute in node.attribute)
    return {node.op_type for node in graph.node}.union(*inner)


def in_order(batch):
    """Puts the corners of each box in order, as ONNX's nodes need them."""
    near, far = np.split(batch["boxes"], 2, -1)
    return batch | {"boxes": np.concatenate([np.minimum(near, far), np.maximum(near, far)], -1)}


def symbolic_inputs():
    return {
        "images": keras.Input((None, None, 3), name="images"),
        "boxes": keras.Input((None, 4), name="boxes"),
    }
