"""The region ops: bins hold samples or cells, and give their mean or their maximum."""

import math
from collections.abc import Sequence
from functools import partial

import tensorflow as tf

from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._maps.maximum import maximum_of_cells
from tf_roi_ops._maps.table import Loops, table_of
from tf_roi_ops._options import (
    PositionSensitiveOptions,
    PsRoiPoolOptions,
    RoiOptions,
    RoiPoolOptions,
    SampledOptions,
)
from tf_roi_ops._portable import onnx_nodes, rotated_samples
from tf_roi_ops._portable.cells import CONVENTIONS, ROI_POOL, cell_bins, cell_taps
from tf_roi_ops._portable.maximum import maximum_of_samples
from tf_roi_ops._portable.mean import Mean
from tf_roi_ops._portable.placement import Placement, place
from tf_roi_ops._portable.samples import SampledBins

POOLED = ("R", "h", "w", "D")


def pool(
    maps: Sequence[tf.Tensor],
    boxes: tf.Tensor,
    batch_indices: tf.Tensor,
    options: RoiOptions,
    moves: tf.Tensor | None = None,
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """With `moves`, it gives the change in a mean of samples as the boxes move by them."""
    maps = [tf.cast(x, tf.float32) if x.dtype == tf.uint8 else x for x in maps]
    shapes, group_size = Shapes(options.function), getattr(options, "group_size", (1, 1))
    groups = math.prod(group_size)
    _, axes = shapes.maps(maps)
    boxes = shapes.input("boxes", boxes, "R", getattr(options, "box_axis", "4"))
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
        placement = place(
            tf.stop_gradient(boxes), batch_indices, images, sizes, shapes.of(*POOLED), options
        )
        return _reduce(table, boxes, placement, options, moves)

    if onnx_nodes.serve(maps, options):
        values = onnx_nodes.pool(maps, boxes, batch_indices, options, lambda x: from_table(x)[0])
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
    moves: tf.Tensor | None,
) -> tuple[tf.Tensor, tf.Tensor | None]:
    layout, filler = placement.layout, placement.filler
    if isinstance(options, SampledOptions):
        if placement.turn is not None:
            return Mean(placement, boxes, partial(rotated_samples.taps, options=options)).pool(
                table
            ), None
        if options.is_maximum:
            y, x = (SampledBins(axis, options) for axis in placement[:2])
            return maximum_of_samples(table, layout, y, x) + filler, None

        def of_samples(placement: Placement, slopes: bool = False) -> Loops:
            y, x = (SampledBins(axis, options).taps(slopes) for axis in placement[:2])
            return y, x

        is_grouped = isinstance(options, PositionSensitiveOptions)
        mean = Mean(
            placement, boxes, of_samples, None if is_grouped else partial(of_samples, slopes=True)
        )
        return mean.pool(table) if moves is None else mean.tangent(table, moves), None

    rule = CONVENTIONS[options.convention] if isinstance(options, PsRoiPoolOptions) else ROI_POOL

    def of_cells(placement: Placement) -> Loops:
        y, x = (cell_taps(cell_bins(axis, rule), table.dtype) for axis in placement[:2])
        return y, x

    if not options.is_maximum:
        return Mean(placement, boxes, of_cells).pool(table), None
    rows, columns = (cell_bins(axis, rule) for axis in placement[:2])
    with_argmax = isinstance(options, RoiPoolOptions) and options.return_argmax
    values, argmax = maximum_of_cells(table, layout, rows, columns, with_argmax)
    return values + filler, argmax if with_argmax else None
