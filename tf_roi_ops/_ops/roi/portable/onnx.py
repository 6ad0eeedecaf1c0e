"""The RoI ops as ONNX's own `RoiAlign` and `MaxRoiPool`, for which runtimes have tuned kernels.

The nodes give our numbers on finite maps, for boxes whose corners are in order and not far off
their map. An exact file checks that as it runs, and falls back on the portable ops for all other
boxes. A standard file has the nodes alone.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import lengths
from tf_roi_ops._core.arithmetic import columns_of
from tf_roi_ops._core.onnx_markers import MARKER_OPSET, marker, where
from tf_roi_ops._ops.roi.options import RoiOptions, SampledOptions
from tf_roi_ops._ops.roi.portable.placement import level_of, names_an_image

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
        return is_plain and (
            options.sampling_ratio <= MOST_SAMPLES or not context.target().has_loops
        )
    return options.op == "RoiPool" and not options.return_argmax


def pool(
    maps: Sequence[tf.Tensor],
    boxes: tf.Tensor,
    batch_indices: tf.Tensor,
    options: RoiOptions,
    fall_back: Callable[[Sequence[tf.Tensor], tf.Tensor, tf.Tensor], tf.Tensor],
) -> tf.Tensor:
    """`fall_back` pools some of the boxes, from the maps, those boxes and their batch indices."""
    # The transposition stands outside the branches, where it cancels the one after a convolution.
    planes = [tf.transpose(features, [0, 3, 1, 2]) for features in maps]
    images, channels, *_ = lengths(planes[0], 4)
    has_image, is_padding = names_an_image(batch_indices, images), tf.equal(batch_indices, -1)
    level = level_of(columns_of(boxes), options)
    if not context.target().has_loops:
        return _by_nodes(planes, boxes, batch_indices, level, has_image, options)

    by_node = has_image & _suit(planes, boxes, level, options)  # [R]
    pooled = tf.cond(
        tf.reduce_any(tf.concat([by_node, [False]], 0)),
        lambda: _by_nodes(planes, boxes, batch_indices, level, by_node, options),
        lambda: tf.zeros([tf.shape(boxes)[0], *options.output_size, channels]),
    )
    others = tf.reshape(tf.where(~(by_node | is_padding)), [-1])

    def with_others() -> tf.Tensor:
        maps = [tf.transpose(x, [0, 2, 3, 1]) for x in planes]
        rows = fall_back(maps, tf.gather(boxes, others), tf.gather(batch_indices, others))
        return tf.tensor_scatter_nd_update(pooled, tf.expand_dims(others, 1), rows)

    return tf.cond(tf.size(others) > 0, with_others, lambda: pooled)


def _by_nodes(
    planes: Sequence[tf.Tensor],
    boxes: tf.Tensor,
    batch_indices: tf.Tensor,
    level: tf.Tensor,
    is_wanted: tf.Tensor,
    options: RoiOptions,
) -> tf.Tensor:
    """Pools the wanted boxes from `[N, C, H, W]` maps, and gives zeros for the others."""
    if isinstance(options, SampledOptions) and options.aligned and not options.sampling_ratio:
        # A box with no width or height has no samples, and OpenVINO divides by their number.
        x1, y1, x2, y2 = columns_of(boxes)
        is_wanted &= ~(tf.equal(x1, x2) | tf.equal(y1, y2))
    # A box of one pixel that lies off every map gives zeros.
    off_map = np.array([-8, -8, -7, -7], np.float32) / min(options.scales)
    boxes = where(tf.expand_dims(~is_wanted, 1), off_map, boxes)
    batch_indices *= tf.cast(is_wanted, tf.int64)
    if len(planes) == 1:
        return _node(planes[0], boxes, batch_indices, options.scales[0], options)
    level = tf.where(is_wanted, level, len(planes) - 1)
    parts, place, done = [], 0, 0  # `place` is each box's row among all parts.
    for k, (features, scale) in enumerate(zip(planes, options.scales, strict=True)):
        is_own = tf.equal(level, k)
        rows, ones = tf.reshape(tf.where(is_own), [-1]), tf.cast(is_own, tf.int32)
        own = tf.gather(boxes, rows), tf.gather(batch_indices, rows)
        parts.append(_node(features, *own, scale, options))
        place += ones * (done + tf.cumsum(ones) - 1)
        done += tf.size(rows)
    return tf.gather(tf.concat(parts, 0), place)


def _suit(
    planes: Sequence[tf.Tensor], boxes: tf.Tensor, level: tf.Tensor, options: RoiOptions
) -> tf.Tensor:
    """For each box, whether the nodes give our numbers on these `[N, C, H, W]` maps."""
    x1, y1, x2, y2 = columns_of(boxes)
    scale, suits = tf.gather(options.scales, level), tf.ones_like(level, tf.bool)
    for axis, near, far in [(2, y1, y2), (3, x1, x2)]:
        sides = tf.stack([lengths(x, 4)[axis] for x in planes])
        size = tf.cast(tf.gather(sides, level), tf.float32)
        overhang = size + MOST_OVERHANG
        suits &= (near <= far) & (near * scale >= -overhang) & (far * scale <= size + overhang)
        if isinstance(options, SampledOptions) and not options.sampling_ratio:
            suits &= (far - near) * scale <= MOST_SAMPLES * options.output_size[axis - 2]
    for features in planes:
        suits &= (tf.size(features) > 0) & (tf.abs(tf.reduce_sum(features)) <= tf.float32.max)
    return suits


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
