"""The back end of compiled ops. Importing it loads them."""

from tf_roi_ops._native import gpus, loader
from tf_roi_ops._native.boxes import box_iou, match_boxes, nms
from tf_roi_ops._native.max_pool import max_pool_with_mask, max_unpool, reshape
from tf_roi_ops._native.regions import indices_from_column, indices_from_counts, pool_regions

__all__ = [
    "box_iou",
    "gpus",
    "indices_from_column",
    "indices_from_counts",
    "loader",
    "match_boxes",
    "max_pool_with_mask",
    "max_unpool",
    "nms",
    "pool_regions",
    "reshape",
]
