"""The back end of stock TensorFlow ops.

It follows cc/kernels/geometry/ step by step wherever rounding decides something. It uses only ops
that XLA, LiteRT's builtins and tf2onnx all have, and lengths may be unknown while it is traced.
"""

from tf_roi_ops._portable import batch_indices, masks, regions

indices_from_counts = batch_indices.from_counts
indices_from_column = batch_indices.from_column
pool_regions = regions.pool
crop_masks = masks.crop_masks
paste_masks = masks.paste_masks
