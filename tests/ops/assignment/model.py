"""The assignment layer, for the model of every layer."""

from tf_roi_ops import layers


def outputs(images, boxes):
    return {"assigned": layers.LinearAssignment()(boxes).indices}
