"""What the references share."""

import numpy as np


def pair(size):
    return (size, size) if np.isscalar(size) else tuple(size)


def first_maximum(values):
    """Along axis 0: the maximum and its place. NaN never wins."""
    values = np.where(np.isnan(values), -np.inf, values)
    return values.max(0), values.argmax(0)


def slopes_by_coordinate(loss_of_each_box, boxes, step=1e-6):
    """Central differences. A box's loss depends on no other box, so all can move at once."""
    boxes = boxes.astype(np.float64)
    differences = [
        loss_of_each_box(boxes + nudge) - loss_of_each_box(boxes - nudge)
        for nudge in step * np.eye(boxes.shape[-1])
    ]
    return np.stack(differences, -1) / (2 * step)
