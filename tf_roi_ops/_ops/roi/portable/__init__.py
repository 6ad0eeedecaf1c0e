"""The RoI ops from stock ops.

All maps become one table of pixels, and each box is placed on its map. A loop then visits the first
tap of every bin, then the second, and so on. So every tensor of the geometry broadcasts to `[R, h,
w, 1]`, for R boxes of h x w bins.
"""

import math
from collections.abc import Sequence
from functools import partial

import tensorflow as tf

from tf_roi_ops._boxes.ragged import segment_ids
from tf_roi_ops._core.arguments import lengths
from tf_roi_ops._core.arithmetic import clip, select
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._maps.maximum import maximum_of_cells
from tf_roi_ops._maps.table import Loops, table_of
from tf_roi_ops._ops.roi.options import CountSource, RoiOptions, SampledOptions
from tf_roi_ops._ops.roi.portable import batches, onnx, rotated_samples
from tf_roi_ops._ops.roi.portable.cells import CONVENTIONS, cell_bins, cell_taps
from tf_roi_ops._ops.roi.portable.mean import Mean
from tf_roi_ops._ops.roi.portable.placement import Placement, place
from tf_roi_ops._ops.roi.portable.sample_maximum import maximum_of_samples
from tf_roi_ops._ops.roi.portable.samples import SampledBins

POOLED = ("R", "h", "w", "D")


def pool(
    maps: Sequence[tf.Tensor],
    boxes: tf.Tensor,
    batch_indices: tf.Tensor,
    options: RoiOptions,
    direction: tf.Tensor | None = None,
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Returns the values, and the argmax if the options ask for it.

    With `direction`, it returns the Jacobian-vector product instead: how a mean of samples changes
    as the boxes move that way.
    """
    maps = [tf.cast(x, tf.float32) if x.dtype == tf.uint8 else x for x in maps]
    shapes, group_size = Shapes(options.function), options.group_size
    groups = math.prod(group_size)
    _, axes = shapes.maps(maps)
    boxes = shapes.input("boxes", boxes, "R", options.box_axis)
    batch_indices = shapes.input("batch_indices", batch_indices, "R")
    rule = "the channel count of features must be a multiple of group_size, {} x {}"
    shapes.require(shapes.equal(shapes["C"] % groups, 0), rule.format(*group_size), shapes["C"])
    shapes["D"], (shapes["h"], shapes["w"]) = shapes["C"] // groups, options.output_size
    shapes.indexed("features", *axes)
    shapes.indexed("the result", POOLED)
    sizes: list[list[Length]] = [
        [0, 0] if shapes.is_empty(*own) else shapes.of(*own[1:3]) for own in axes
    ]

    def from_table(maps: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor | None]:
        images, depth = shapes.of("N", "D")
        table = table_of(maps, [images * h * w for h, w in sizes], depth, groups)

        def of_boxes(boxes: tf.Tensor, indices: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
            shape = [lengths(boxes, 2)[0], *shapes.of(*POOLED[1:])]
            placement = place(tf.stop_gradient(boxes), indices, images, sizes, shape, options)
            return _reduce(table, boxes, placement, options, direction)

        if not batches.helps(boxes, options):
            return of_boxes(boxes, batch_indices)
        shape = shapes.of(*POOLED)
        return batches.pool_in_batches(
            lambda *xs: of_boxes(*xs)[0], boxes, batch_indices, shape, options
        ), None

    if onnx.serves(maps, options):
        values = onnx.pool(maps, boxes, batch_indices, options, lambda x: from_table(x)[0])
        argmax = None
    else:
        values, argmax = from_table(maps)
    values = shapes.shaped(tf.cast(values, maps[0].dtype), *POOLED)
    return values, None if argmax is None else shapes.shaped(argmax, *POOLED)


def _reduce(
    table: tf.Tensor,
    boxes: tf.Tensor,
    placement: Placement,
    options: RoiOptions,
    direction: tf.Tensor | None,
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
    mean = Mean(placement, boxes, taps, with_slopes)
    return mean.pool(table) if direction is None else mean.tangent(table, direction), None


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


def indices_from_counts(
    function: str, features: tf.Tensor, boxes: tf.Tensor, counts: tf.Tensor, source: CountSource
) -> tf.Tensor:
    """The image of each box, `[R]`. A box that no image claims gets an index that is padding."""
    shapes, lists = Shapes(function), "N" if source == "boxes_per_image" else "B"
    shapes.input("features", features, "N", "H", "W", "C")
    shapes.input("boxes", boxes, "R", "4")
    counts = shapes.input("boxes_per_image", counts, lists)
    images, rows, box_count = shapes.of("N", lists, "R")
    if source == "one_image":
        rule = "need batch_indices or boxes_per_image unless features hold one image"
        shapes.require(shapes.equal(images, 1), f"boxes of shape [R, 4] {rule}", f"{images} images")
    elif lists == "B":
        each = (
            "each of the images" if shapes.static("N") is None else f"each of the {images} images"
        )
        rule = f"boxes must have a row for {each} in features"
        shapes.require(shapes.equal(images, rows), rule, f"{rows} rows")

    if source in ("one_image", "equal_rows"):
        indices = tf.range(box_count) // tf.maximum(box_count // tf.maximum(rows, 1), 1)
    else:
        ends = tf.cumsum(clip(counts, 0, tf.cast(box_count, tf.int64)))
        indices = segment_ids(ends, rows, box_count)
    return shapes.shaped(tf.cast(indices, tf.int64), "R")


def indices_from_column(function: str, boxes: tf.Tensor) -> tf.Tensor:
    """The first column of `[R, 5]` boxes, with -1 for what is not a whole number."""
    column = Shapes(function).input("boxes", boxes, "R", "5")[:, 0]
    is_index = (tf.abs(column) <= 2.0**62) & tf.equal(column, tf.floor(column))
    return tf.cast(select(is_index, column, -1), tf.int64)
