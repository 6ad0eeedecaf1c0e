"""Slow NumPy versions of the functions, written from the manual."""

import numpy as np

from tests.ops.iou.reference import deciding_iou
from tests.support.inputs import flushed


def match_boxes(
    boxes,
    targets,
    *,
    positive_threshold=0.5,
    negative_threshold=None,
    keep_best=False,
    box_format="xyxy",
):
    if negative_threshold is None:
        negative_threshold = min(positive_threshold, 0.5)
    real = boxes.dtype.type
    has_nan, target_has_nan = (
        np.isnan(x).any(-1) | np.isinf(x[..., 4:]).any(-1) for x in (boxes, targets)
    )
    sides = targets[..., 2:4] > (targets[..., :2] if box_format == "xyxy" else 0)
    boxes_or_zeros = np.where(has_nan[..., None], 0, boxes)
    matrix = np.where(
        (sides.all(-1) & ~target_has_nan)[..., None, :],
        deciding_iou(boxes_or_zeros[..., None, :], targets[..., None, :, :], box_format),
        -1,
    )
    # A first column stands for no target.
    padded = np.concatenate([np.full((*matrix.shape[:-1], 1), -1, real), matrix], -1)
    best, target = padded.max(-1), padded.argmax(-1) - 1
    indices = np.where(best < flushed(real(negative_threshold)), -1, -2)
    positive = best >= flushed(real(positive_threshold))
    if keep_best:
        positive |= np.any((matrix == matrix.max(-2, keepdims=True, initial=0)) & (matrix > 0), -1)
    indices = np.where(has_nan, -2, np.where(positive, target, indices))
    return [indices.astype(np.int32), np.where(has_nan, np.nan, np.maximum(best, 0))], {}
