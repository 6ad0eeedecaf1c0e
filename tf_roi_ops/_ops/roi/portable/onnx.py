"""The RoI ops as ONNX's own `RoiAlign` and `MaxRoiPool`, for which runtimes have tuned kernels.

The nodes give our numbers on finite maps, for boxes whose corners are in order and not far off
their map. The file checks that as it runs, and falls back on the stock ops for all other input.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import lengths
from tf_roi_ops._core.arithmetic import select
from tf_roi_ops._core.onnx_markers import MARKER_OPSET, marker
from tf_roi_ops._ops.roi.options import RoiOptions, SampledOptions
from tf_roi_ops._ops.roi.portable.placement import is_padding, level_of

# `RoiAlign` takes time for each sample off the map too, so boxes may reach only so far past it.
MOST_OVERHANG = 16
# Samples along a side of a bin. The node's uncompensated sum of more would drift.
MOST_SAMPLES = 32


def serves(maps: Sequence[tf.Tensor], options: RoiOptions) -> bool:
    """Whether the file that is being written can use a node for this call."""
    if context.target().onnx_opset < MARKER_OPSET or maps[0].dtype != tf.float32:
        return False
    if isinstance(options, SampledOptions):  # The node is a plain, axis-aligned mean.
        is_plain = options.op in ("RoiAlign", "MultilevelRoiAlign") and not options.is_maximum
        return is_plain and options.sampling_ratio <= MOST_SAMPLES
    return options.op == "RoiPool" and not options.return_argmax


def pool(
    maps: Sequence[tf.Tensor],
    boxes: tf.Tensor,
    batch_indices: tf.Tensor,
    options: RoiOptions,
    fall_back: Callable[[Sequence[tf.Tensor]], tf.Tensor],
) -> tf.Tensor:
    # The transposition stands outside the branches, where it cancels the one after a convolution.
    maps = [tf.transpose(features, [0, 3, 1, 2]) for features in maps]
    images, scales = lengths(maps[0], 4)[0], options.scales
    padding = is_padding(batch_indices, images)
    off_map = -MOST_OVERHANG / 2 / min(scales)
    boxes = select(tf.expand_dims(~padding, 1), boxes, off_map)
    batch_indices *= tf.cast(~padding, tf.int64)
    x1, y1, x2, y2 = corners = tf.unstack(boxes, 4, axis=1)
    level = level_of(corners, options)
    level = tf.where(padding, len(maps) - 1, level)

    scale = tf.gather(scales, level)
    suits = tf.ones_like(padding)
    for axis, near, far in [(2, y1, y2), (3, x1, x2)]:
        size = tf.cast(tf.gather(tf.stack([lengths(x, 4)[axis] for x in maps]), level), tf.float32)
        overhang = size + MOST_OVERHANG
        suits &= (near <= far) & (near * scale >= -overhang) & (far * scale <= size + overhang)
        if isinstance(options, SampledOptions) and not options.sampling_ratio:
            suits &= (far - near) * scale <= MOST_SAMPLES * options.output_size[axis - 2]
    all_suit = tf.reduce_all(tf.concat([suits, [tf.size(boxes) > 0]], 0))
    for features in maps:
        all_suit &= (tf.size(features) > 0) & (tf.abs(tf.reduce_sum(features)) <= tf.float32.max)

    def by_nodes() -> tf.Tensor:
        if len(maps) == 1:
            return _node(maps[0], boxes, batch_indices, scales[0], options)
        own = [
            tf.cast(tf.reshape(tf.where(tf.equal(level, k)), [-1]), tf.int32)
            for k in range(len(maps))
        ]
        parts = [
            _node(features, tf.gather(boxes, rows), tf.gather(batch_indices, rows), scale, options)
            for features, rows, scale in zip(maps, own, scales, strict=True)
        ]
        return tf.gather(tf.concat(parts, 0), tf.argsort(tf.concat(own, 0)))

    return tf.cond(
        all_suit, by_nodes, lambda: fall_back([tf.transpose(x, [0, 2, 3, 1]) for x in maps])
    )


def _node(
    planes: tf.Tensor, boxes: tf.Tensor, batch_indices: tf.Tensor, scale: float, options: RoiOptions
) -> tf.Tensor:
    height, width = options.output_size
    attrs: dict[str, Any] = {"spatial_scale": scale}
    if isinstance(options, SampledOptions):
        op, inputs = "RoiAlign", [planes, boxes, batch_indices]
        attrs |= {
            "output_height": height,
            "output_width": width,
            "sampling_ratio": options.sampling_ratio,
            "coordinate_transformation_mode": "half_pixel"
            if options.aligned
            else "output_half_pixel",
        }
    else:
        column = tf.expand_dims(tf.cast(batch_indices, tf.float32), 1)
        op, inputs = "MaxRoiPool", [planes, tf.concat([column, boxes], 1)]
        attrs["pooled_shape"] = [height, width]
    pooled = marker(op, inputs, attrs, [boxes.shape[0], planes.shape[1], height, width])
    return tf.transpose(pooled, [0, 2, 3, 1])
