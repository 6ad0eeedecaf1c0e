"""Slow NumPy versions of the functions, written from the manual. They share no code with the ops.

Each returns a list of results and, by input name, a function from the upstream gradient of the
first result to the gradient of that input.
"""

from tests.reference.boxes import box_iou, match_boxes, nms
from tests.reference.max_pool import max_pool_with_mask, max_unpool
from tests.reference.regions import (
    multilevel_roi_align,
    ps_roi_align,
    ps_roi_pool,
    roi_align,
    roi_pool,
)

__all__ = [
    "box_iou",
    "match_boxes",
    "max_pool_with_mask",
    "max_unpool",
    "multilevel_roi_align",
    "nms",
    "ps_roi_align",
    "ps_roi_pool",
    "roi_align",
    "roi_pool",
]
