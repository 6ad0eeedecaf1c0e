"""Fast, repeatable TensorFlow ops for detection and segmentation heads."""

from typing import Any

from tf_roi_ops._core.backend import portable
from tf_roi_ops._export import export
from tf_roi_ops._export.native_onnx import onnxruntime_library
from tf_roi_ops._ops.assignment.api import Assignment, linear_assignment
from tf_roi_ops._ops.corners.api import corners_to_rotated, rotated_to_corners
from tf_roi_ops._ops.gather.api import take
from tf_roi_ops._ops.iou.api import box_iou
from tf_roi_ops._ops.masks.api import crop_masks, paste_masks
from tf_roi_ops._ops.matching.api import (
    Matches,
    WeightedMatches,
    match_boxes,
    match_task_aligned,
    sample_matches,
)
from tf_roi_ops._ops.max_pool.api import ValuesAndMask, max_pool_with_mask, max_unpool
from tf_roi_ops._ops.nms.api import Detections, Selection, multiclass_nms, nms
from tf_roi_ops._ops.roi.api import (
    ValuesAndArgmax,
    multilevel_roi_align,
    ps_roi_align,
    ps_roi_pool,
    roi_align,
    roi_pool,
)
from tf_roi_ops._ops.sampling.api import deform_conv2d, deformable_attention, grid_sample
from tf_roi_ops._runtime.build_info import BuildInfo, build_info

try:
    from tf_roi_ops import (  # Now, so that stored models find their classes.
        callbacks,
        layers,
        losses,
    )
except ImportError as _error:  # Keras is set to a back end that is not installed.
    _cause = _error

    def __getattr__(name: str) -> Any:
        if name not in ("callbacks", "layers", "losses"):
            raise AttributeError(f"module 'tf_roi_ops' has no attribute '{name}'")
        message = f"tf_roi_ops.{name} needs Keras's TensorFlow or JAX back end: set KERAS_BACKEND."
        raise ImportError(message) from _cause


__version__ = "0.4.0"

__all__ = [
    "Assignment",
    "BuildInfo",
    "Detections",
    "Matches",
    "Selection",
    "ValuesAndArgmax",
    "ValuesAndMask",
    "WeightedMatches",
    "box_iou",
    "build_info",
    "callbacks",
    "corners_to_rotated",
    "crop_masks",
    "deform_conv2d",
    "deformable_attention",
    "export",
    "grid_sample",
    "layers",
    "linear_assignment",
    "losses",
    "match_boxes",
    "match_task_aligned",
    "max_pool_with_mask",
    "max_unpool",
    "multiclass_nms",
    "multilevel_roi_align",
    "nms",
    "onnxruntime_library",
    "paste_masks",
    "portable",
    "ps_roi_align",
    "ps_roi_pool",
    "roi_align",
    "roi_pool",
    "rotated_to_corners",
    "sample_matches",
    "take",
]
