"""Fast, repeatable TensorFlow ops for detection and segmentation heads."""

from tf_roi_ops import layers
from tf_roi_ops._backend import portable
from tf_roi_ops._box_ops import Matches, Selection, box_iou, match_boxes, nms
from tf_roi_ops._build_info import BuildInfo, build_info
from tf_roi_ops._export import export
from tf_roi_ops._max_pool import ValuesAndMask, max_pool_with_mask, max_unpool
from tf_roi_ops._regions import (
    ValuesAndArgmax,
    multilevel_roi_align,
    ps_roi_align,
    ps_roi_pool,
    roi_align,
    roi_pool,
)

__version__ = "0.1.0"

__all__ = [
    "BuildInfo",
    "Matches",
    "Selection",
    "ValuesAndArgmax",
    "ValuesAndMask",
    "box_iou",
    "build_info",
    "export",
    "layers",
    "match_boxes",
    "max_pool_with_mask",
    "max_unpool",
    "multilevel_roi_align",
    "nms",
    "portable",
    "ps_roi_align",
    "ps_roi_pool",
    "roi_align",
    "roi_pool",
]
