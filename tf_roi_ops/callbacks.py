"""Keras callbacks."""

from tf_roi_ops._evaluation.callback import COCOEvaluation

__all__ = ["COCOEvaluation"]
