"""The back end of compiled ops. Importing it loads them."""

from tf_roi_ops._native.masks import crop_masks, paste_masks
from tf_roi_ops._native.regions import indices_from_column, indices_from_counts, pool_regions

__all__ = [
    "crop_masks",
    "indices_from_column",
    "indices_from_counts",
    "paste_masks",
    "pool_regions",
]
