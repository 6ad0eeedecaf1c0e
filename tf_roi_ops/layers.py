"""Keras layers. Options go to the constructor under the functions' names, tensors to the call."""

from tf_roi_ops._ops.assignment.layers import LinearAssignment
from tf_roi_ops._ops.gather.layers import Take
from tf_roi_ops._ops.iou.layers import BoxIoU
from tf_roi_ops._ops.masks.layers import CropMasks, PasteMasks
from tf_roi_ops._ops.matching.layers import MatchBoxes, MatchTaskAligned
from tf_roi_ops._ops.max_pool.layers import MaxPoolWithMask, MaxUnpool
from tf_roi_ops._ops.nms.layers import NMS, MultiClassNMS
from tf_roi_ops._ops.roi.layers import MultiLevelRoIAlign, PSRoIAlign, PSRoIPool, RoIAlign, RoIPool
from tf_roi_ops._ops.sampling.deform_conv import DeformConv2D
from tf_roi_ops._ops.sampling.layers import DeformableAttention, GridSample

__all__ = [
    "NMS",
    "BoxIoU",
    "CropMasks",
    "DeformConv2D",
    "DeformableAttention",
    "GridSample",
    "LinearAssignment",
    "MatchBoxes",
    "MatchTaskAligned",
    "MaxPoolWithMask",
    "MaxUnpool",
    "MultiClassNMS",
    "MultiLevelRoIAlign",
    "PSRoIAlign",
    "PSRoIPool",
    "PasteMasks",
    "RoIAlign",
    "RoIPool",
    "Take",
]
