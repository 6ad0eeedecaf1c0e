"""Places each box on its map, as cc/kernels/common/geometry/region.h does."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_roi_ops._boxes.angle import direction_of
from tf_roi_ops._core.arithmetic import constant, select
from tf_roi_ops._core.loops import Length
from tf_roi_ops._maps.table import BinLayout
from tf_roi_ops._ops.roi.options import MultilevelRoiAlignOptions, RoiOptions

MAX_SCALED_COORDINATE = 2.0**24
LEVEL_TOLERANCE = 1e-6


class BoxAxis(NamedTuple):
    """The boxes along one axis. A box that is padding or has diverged lies on a map of size 0."""

    lo: tf.Tensor  # [R, 1, 1, 1], like the next three.
    hi: tf.Tensor
    scale: tf.Tensor
    size: tf.Tensor
    bins: int
    numbers: np.ndarray  # The bins' numbers: [1, h, 1, 1] or [1, 1, w, 1].


class Placement(NamedTuple):
    rows: BoxAxis
    columns: BoxAxis
    layout: BinLayout
    fill_value: tf.Tensor  # To add to each result: NaN for a diverged box or a wrong index, else 0.
    # For rotated boxes: x, y, cos and sin. The axes are then those of each box's own frame.
    rotation: tuple[tf.Tensor, ...] | None


def level_of(corners: Sequence[tf.Tensor], options: RoiOptions) -> tf.Tensor:
    """The pyramid level that each box reads.

    It compares areas, as a logarithm could put a box of exactly the canonical size a level off.
    """
    x1, y1, x2, y2 = corners
    level = tf.zeros_like(x1, tf.int32)
    if isinstance(options, MultilevelRoiAlignOptions):
        area = tf.maximum(x2 - x1, 0) * tf.maximum(y2 - y1, 0)
        for stride in options.strides[1:]:
            least = options.canonical_size * (stride / options.canonical_stride)
            side = constant(least * 2**-LEVEL_TOLERANCE, x1.dtype)
            level += tf.cast(area >= side * side, tf.int32)
    return level


def names_an_image(batch_indices: tf.Tensor, images: Length) -> tf.Tensor:
    return (batch_indices >= 0) & (batch_indices < tf.cast(images, tf.int64))


def place(
    boxes: tf.Tensor,
    batch_indices: tf.Tensor,
    images: Length,
    sizes: Sequence[Sequence[Length]],
    pooled_shape: Sequence[Length],
    options: RoiOptions,
) -> Placement:
    """Scales `[R, 4]` or `[R, 5]` boxes to their maps. `sizes` has each map's height and width."""
    real = boxes.dtype
    corners = numbers = tf.split(tf.reshape(boxes, [-1, 1, 1, boxes.shape[1]]), boxes.shape[1], 3)
    if options.is_rotated:
        corners = [side * sign for sign in (-0.5, 0.5) for side in numbers[2:4]]
    batch_indices = tf.reshape(batch_indices, [-1, 1, 1, 1])
    level = level_of(corners, options)

    def of_level(values: Sequence[Length]) -> tf.Tensor:
        return tf.gather(tf.stack(values), level)

    scale = of_level([constant(scale, real) for scale in options.scales])
    x1, y1, x2, y2 = (tf.abs(corner * scale) <= MAX_SCALED_COORDINATE for corner in numbers[:4])
    counts = tf.not_equal(batch_indices, -1)  # [R, 1, 1, 1], like all that follows.
    live, rotation = names_an_image(batch_indices, images) & x1 & y1 & x2 & y2, None
    if options.is_rotated:
        live &= tf.abs(numbers[4]) < math.inf
        x, y, angle = (select(live, numbers[k], 0) for k in (0, 1, 4))
        rotation = x, y, *direction_of(angle, options.box_format)
    x1, y1, x2, y2 = (select(live, corner, 0) for corner in corners)
    height, width = (of_level(sides) for sides in zip(*sizes, strict=True))
    reads = tf.cast(live & (height > 0) & (width > 0), tf.int32)

    bins_down, bins_across = options.output_size
    down, across = (
        np.arange(bins_down).reshape(1, -1, 1, 1),
        np.arange(bins_across).reshape(1, 1, -1, 1),
    )
    groups_down, groups_across = options.group_size
    groups = groups_down * groups_across
    starts: list[Length] = [0]  # Where each level starts in the table.
    for map_height, map_width in sizes:
        starts.append(starts[-1] + images * map_height * map_width)
    first_row = (
        of_level(starts[:-1]) + tf.cast(batch_indices, tf.int32) * reads * height * width
    ) * groups
    if groups > 1:  # Each bin reads its own group: [R, h, w, 1].
        first_row += (down * groups_down // bins_down * groups_across).astype(np.int32)
        first_row += (across * groups_across // bins_across).astype(np.int32)
    return Placement(
        BoxAxis(y1, y2, scale, height * reads, bins_down, down.astype(real.as_numpy_dtype)),
        BoxAxis(x1, x2, scale, width * reads, bins_across, across.astype(real.as_numpy_dtype)),
        BinLayout(first_row, width, groups, starts[-1] * groups, pooled_shape),
        tf.where(counts & ~live, constant(math.nan, real), constant(0, real)),
        rotation,
    )
