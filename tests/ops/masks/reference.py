"""Slow NumPy versions of the functions, written from the manual."""

import numpy as np

from tests.ops.roi.reference import roi_align
from tests.support.formulas import pair
from tests.support.inputs import INF


def crop_masks(masks, boxes, indices, output_size):
    images, each, *size = masks.shape
    masks = masks.view(np.uint8) > 0 if masks.dtype == bool else masks
    planes = masks.reshape(images * each, *size, 1).astype(np.float32)
    plane = np.where(indices >= 0, indices + np.arange(images)[:, None] * each, -1)
    [crops], _ = roi_align(planes, boxes.reshape(-1, 4), output_size, batch_indices=plane.ravel())
    return [crops.reshape(*indices.shape, *pair(output_size))], {}


def paste_masks(masks, boxes, image_size, *, threshold=0.5):
    def weights(lo, hi, cells, pixels):
        """Of each cell in each pixel. Positions are worked out in the type of the boxes."""
        at = (np.arange(pixels, dtype=boxes.dtype) + 0.5 - lo) / (hi - lo) * cells - 0.5
        return np.maximum(1 - abs(at.astype(float)[:, None] - np.arange(cells)), 0)

    (height, width), (*leading, h, w) = pair(image_size), masks.shape
    pasted = np.zeros((*leading, height, width), float if threshold is None else bool)
    for k in np.ndindex(*leading):
        x1, y1, x2, y2 = boxes[k]
        with np.errstate(all="ignore"):
            if 0 < x2 - x1 < INF and 0 < y2 - y1 < INF:
                down, across = weights(y1, y2, h, height), weights(x1, x2, w, width)
                values, reached = down @ masks[k] @ across.T, np.outer(down.any(1), across.any(1))
                pasted[k] = values if threshold is None else reached & (values >= threshold)
    return [pasted], {}
