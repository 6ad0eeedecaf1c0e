"""The back end of stock TensorFlow ops.

It follows cc/kernels/geometry/ step by step wherever rounding decides something. It uses only ops
that XLA, LiteRT's builtins and tf2onnx all have, and lengths may be unknown while it is traced.
"""

import tensorflow as tf

from tf_roi_ops._portable import (
    batch_indices,
    iou,
    layout,
    masks,
    matching,
    points,
    pooling,
    regions,
    suppression,
)

# AutoGraph would only slow the tracing down: the loops here are explicit.
_as_is = tf.autograph.experimental.do_not_convert

indices_from_counts = _as_is(batch_indices.from_counts)
indices_from_column = _as_is(batch_indices.from_column)
pool_regions = _as_is(regions.pool)
box_iou = _as_is(iou.box_iou)
box_iou_tangent = _as_is(iou.tangent)
match_boxes = _as_is(matching.match_boxes)
nms = _as_is(suppression.nms)
multiclass_nms = _as_is(suppression.multiclass_nms)
crop_masks = _as_is(masks.crop_masks)
paste_masks = _as_is(masks.paste_masks)
sum_at_points = _as_is(points.sum_at_points)
max_pool_with_mask = _as_is(pooling.max_pool_with_mask)
max_unpool = _as_is(pooling.max_unpool)
move_channels = _as_is(layout.move_channels)
reshape = tf.reshape
