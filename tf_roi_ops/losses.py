"""Keras losses."""

from tf_roi_ops._ops.iou.losses import IoULoss

__all__ = ["IoULoss"]
