"""`grid_sample` and `deformable_attention` as ONNX's own `GridSample` node.

`deform_conv2d` does not use it: a position in pixels would not survive being scaled to -1..1.
"""

import itertools
import math
from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import lengths
from tf_roi_ops._core.arithmetic import clip, columns_of, is_nan, select
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.onnx_markers import MARKER_OPSET, marker
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._ops.sampling.options import (
    DeformableAttentionOptions,
    DeformColumnsOptions,
    GridSampleOptions,
    SamplingOptions,
)
from tf_roi_ops._ops.sampling.portable.reads import mirrored

OFF_MAP = 5.0  # Further out, runtimes overflow their integers.


def serves(maps: Sequence[tf.Tensor], options: SamplingOptions) -> bool:
    """Whether the file that is being written can use the node for this call."""
    has_node = context.target().onnx_opset >= MARKER_OPSET
    return (
        has_node and maps[0].dtype == tf.float32 and not isinstance(options, DeformColumnsOptions)
    )


def sample(
    shapes: Shapes,
    rows: Length,
    maps: Sequence[tf.Tensor],
    points: tf.Tensor,
    weights: tf.Tensor | None,
    options: SamplingOptions,
) -> tf.Tensor:
    """The sums, `[N, rows, C]`. Each head becomes an image of its own, with its own grid."""
    images, heads, count, channels = shapes.of("N", "heads", "T", "C")

    def by_head(values: tf.Tensor, numbers: int, *shape: Length) -> tf.Tensor:
        values = tf.reshape(values, [images, rows, heads, count * numbers])
        return tf.reshape(tf.transpose(values, [0, 2, 1, 3]), [images * heads, *shape])

    grid = by_head(points, 2, rows, count, 2)
    if isinstance(options, GridSampleOptions):
        sums = _node(maps[0], heads, grid, options)
    else:
        assert isinstance(options, DeformableAttentionOptions)
        grid, weights = grid * 2 - 1, by_head(weights, 1, 1, rows, count)
        counts = options.points_per_level or [shapes["P"]] * len(maps)
        spans = itertools.pairwise([0, *itertools.accumulate(counts)])
        sums = sum(
            tf.reduce_sum(
                _node(features, heads, grid[:, :, begin:end], GridSampleOptions())
                * weights[..., begin:end],
                3,
            )
            for features, (begin, end) in zip(maps, spans, strict=True)
            if tf.is_tensor(end) or end > begin
        )
    return tf.transpose(tf.reshape(sums, [images, channels, rows]), [0, 2, 1])


def _node(
    features: tf.Tensor, heads: Length, grid: tf.Tensor, options: GridSampleOptions
) -> tf.Tensor:
    """One `GridSample` node, `[N * heads, depth, rows, T]`, corrected for non-finite points."""
    planes = tf.transpose(features, [0, 3, 1, 2])
    if not all(features.shape[1:3]):  # A runtime may not expect an empty map.
        gaps = [[0, tf.maximum(1 - side, 0)] for side in lengths(features, 4)[1:3]]
        planes = tf.pad(planes, [[0, 0], [0, 0], *gaps])
    images, channels, *size = lengths(planes, 4)
    planes = tf.reshape(planes, [images * heads, channels // heads, *size])
    attrs = {
        "align_corners": int(options.align_corners),
        "padding_mode": options.padding,
        "mode": options.mode,
    }
    reflects, is_infinite = options.padding == "reflection", tf.abs(grid) > tf.float32.max
    shape = [grid.shape[0], planes.shape[1], *grid.shape[1:3]]
    if not context.target().has_loops:
        return marker(
            "GridSample",
            [planes, mirrored(grid) if reflects else clip(grid, -OFF_MAP, OFF_MAP)],
            attrs,
            shape,
        )
    diverged = is_nan(grid)
    if reflects:
        tame = mirrored(select(~diverged & ~is_infinite, grid, 0))
    else:
        tame = clip(select(~diverged, grid, OFF_MAP), -OFF_MAP, OFF_MAP)
    values = marker("GridSample", [planes, tame], attrs, shape)

    def of_points(flags: tf.Tensor) -> tf.Tensor:
        x, y = columns_of(flags)  # ONNX Runtime loses the shape of an empty reduction.
        return tf.expand_dims(x | y, 1)

    if reflects or (options.align_corners and options.padding == "zeros"):
        # The node puts an infinite point on the map: in a mirror, or on a side of one pixel.
        values = select(~of_points(is_infinite), values, 0)
    return values + tf.where(of_points(diverged), math.nan, 0.0)
