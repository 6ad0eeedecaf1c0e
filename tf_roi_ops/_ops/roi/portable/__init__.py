"""The RoI ops from built-in ops.

All maps become one table of pixels, and each box is placed on its map. A loop then visits the first
tap of every bin, then the second, and so on. So every tensor of the geometry broadcasts to `[R, h,
w, 1]`, for R boxes of h x w bins.
"""

import math
from collections.abc import Sequence
from functools import partial

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import lengths
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.run_time_checks import assert_values
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._maps.maximum import maximum_of_cells
from tf_roi_ops._maps.table import Loops, table_of
from tf_roi_ops._ops.roi.options import MultilevelRoiAlignOptions, RoiOptions, SampledOptions
from tf_roi_ops._ops.roi.portable import batches, onnx, rotated_samples
from tf_roi_ops._ops.roi.portable.batch_indices import (
    indices_from_column,
    indices_from_counts,
    indices_of_equal_rows,
)
from tf_roi_ops._ops.roi.portable.cells import CONVENTIONS, cell_bins, cell_taps
from tf_roi_ops._ops.roi.portable.mean import Mean
from tf_roi_ops._ops.roi.portable.placement import Placement, names_an_image, place
from tf_roi_ops._ops.roi.portable.sample_maximum import maximum_of_samples
from tf_roi_ops._ops.roi.portable.samples import SampledBins
from tf_roi_ops._ops.roi.portable.strides import check_strides

__all__ = ["indices_from_column", "indices_from_counts", "indices_of_equal_rows", "pool"]

POOLED = ("R", "h", "w", "D")


def pool(
    maps: Sequence[tf.Tensor],
    boxes: tf.Tensor,
    batch_indices: tf.Tensor,
    options: RoiOptions,
    trusts_indices: bool = False,
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Returns the values, and the argmax if the options ask for it.

    With `trusts_indices`, it leaves out the checks of `batch_indices`, which makes a file smaller.
    """
    maps = [tf.cast(x, tf.float32) if x.dtype == tf.uint8 else x for x in maps]
    shapes, group_size = Shapes(options.function), options.group_size
    groups = math.prod(group_size)
    _, axes = shapes.maps(maps)
    if isinstance(options, MultilevelRoiAlignOptions) and options.check_strides:
        check_strides(shapes, axes, options.strides)
    boxes = shapes.input("boxes", boxes, "R", options.box_axis)
    if not trusts_indices:
        batch_indices = shapes.input("batch_indices", batch_indices, "R")
        rule = "batch_indices must be -1 or one of the images, counted from 0"
        is_right = names_an_image(batch_indices, shapes["N"]) | tf.equal(batch_indices, -1)
        assert_values(options.function, batch_indices, is_right, rule)
    rule = "the channel count of features must be a multiple of group_size, {} x {}"
    shapes.require(shapes.equal(shapes["C"] % groups, 0), rule.format(*group_size), shapes["C"])
    shapes["D"], (shapes["h"], shapes["w"]) = shapes["C"] // groups, options.output_size
    shapes.indexed("features", *axes)
    shapes.indexed("the result", POOLED)
    sizes: list[list[Length]] = [
        [0, 0] if shapes.is_empty(*own) else shapes.of(*own[1:3]) for own in axes
    ]

    def from_table(
        maps: Sequence[tf.Tensor], boxes: tf.Tensor, batch_indices: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        images, depth = shapes.of("N", "D")
        table = table_of(maps, [images * h * w for h, w in sizes], depth, groups)

        def of_boxes(boxes: tf.Tensor, indices: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
            shape = [lengths(boxes, 2)[0], *shapes.of(*POOLED[1:])]
            placement = place(tf.stop_gradient(boxes), indices, images, sizes, shape, options)
            return _reduce(table, boxes, placement, options)

        if not batches.helps(boxes, options):
            return of_boxes(boxes, batch_indices)
        shape = shapes.of(*POOLED)
        return batches.pool_in_batches(
            lambda *xs: of_boxes(*xs)[0], boxes, batch_indices, shape, options
        ), None

    if onnx.serves(maps, options):
        values = onnx.pool(maps, boxes, batch_indices, options, lambda *xs: from_table(*xs)[0])
        if (
            not context.target().has_loops and not trusts_indices
        ):  # Its node alone would give zeros.
            values += tf.reshape(tf.where(is_right, 0.0, math.nan), [-1, 1, 1, 1])
        argmax = None
    else:
        values, argmax = from_table(maps, boxes, batch_indices)
    values = shapes.shaped(tf.cast(values, maps[0].dtype), *POOLED)
    return values, None if argmax is None else shapes.shaped(argmax, *POOLED)


def _reduce(
    table: tf.Tensor,
    boxes: tf.Tensor,
    placement: Placement,
    options: RoiOptions,
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Chooses the loop for samples or cells, and for their mean or their maximum."""
    if not isinstance(options, SampledOptions):
        return _reduce_cells(table, boxes, placement, options)
    if options.is_rotated:
        return Mean(placement, boxes, partial(rotated_samples.taps, options=options)).pool(
            table
        ), None
    if options.is_maximum:
        y, x = (SampledBins(axis, options) for axis in placement[:2])
        return maximum_of_samples(table, placement.layout, y, x) + placement.fill_value, None

    def taps(placement: Placement, slopes: bool = False) -> Loops:
        y, x = (SampledBins(axis, options).taps(slopes) for axis in placement[:2])
        return y, x

    with_slopes = partial(taps, slopes=True) if options.has_box_gradient else None
    return Mean(placement, boxes, taps, with_slopes).pool(table), None


def _reduce_cells(
    table: tf.Tensor, boxes: tf.Tensor, placement: Placement, options: RoiOptions
) -> tuple[tf.Tensor, tf.Tensor | None]:
    rule = CONVENTIONS[options.convention]

    def taps(placement: Placement) -> Loops:
        y, x = (cell_taps(cell_bins(axis, rule), table.dtype) for axis in placement[:2])
        return y, x

    if not options.is_maximum:
        return Mean(placement, boxes, taps).pool(table), None
    rows, columns = (cell_bins(axis, rule) for axis in placement[:2])
    values, argmax = maximum_of_cells(table, placement.layout, rows, columns, options.return_argmax)
    return values + placement.fill_value, argmax if options.return_argmax else None
