"""Keras layers. Options go to the constructor under the functions' names, tensors to the call."""

from tf_roi_ops.layers._box_layers import NMS, BoxIoU, MatchBoxes, Take
from tf_roi_ops.layers._max_pool_layers import MaxPoolWithMask, MaxUnpool
from tf_roi_ops.layers._region_layers import (
    MultiLevelRoIAlign,
    PSRoIAlign,
    PSRoIPool,
    RoIAlign,
    RoIPool,
)

__all__ = [
    "NMS",
    "BoxIoU",
    "MatchBoxes",
    "MaxPoolWithMask",
    "MaxUnpool",
    "MultiLevelRoIAlign",
    "PSRoIAlign",
    "PSRoIPool",
    "RoIAlign",
    "RoIPool",
    "Take",
]
