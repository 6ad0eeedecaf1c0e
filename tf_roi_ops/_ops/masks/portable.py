"""The mask ops from built-in ops. Cropping is RoIAlign, and pasting stretches each axis in turn."""

import math
from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops._core import backend, context
from tf_roi_ops._core.arguments import lengths
from tf_roi_ops._core.arithmetic import (
    as_float32,
    columns_of,
    constant,
    divide,
    fusion_barrier,
    select,
)
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.run_time_checks import assert_values
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._ops.masks.options import CropMasksOptions, PasteMasksOptions
from tf_roi_ops._ops.roi.api import roi_align

MAX_PASTED_PIXELS = 2**34


def crop_masks(
    masks: tf.Tensor, boxes: tf.Tensor, indices: tf.Tensor, options: CropMasksOptions
) -> tf.Tensor:
    shapes = Shapes(options.function)
    masks = shapes.input("masks", tf.stop_gradient(masks), "N", "M", "H", "W")
    boxes = shapes.input("boxes", tf.stop_gradient(boxes), "N", "K", "4")
    indices = shapes.input("indices", indices, "N", "K")
    shapes.map("masks", "H", "W")
    shapes["h"], shapes["w"] = options.output_size
    result = "N", "K", "h", "w"
    shapes.indexed("masks", "NMHW")
    shapes.indexed("the result", result)
    if shapes.is_empty("N", "K"):
        return shapes.shaped(tf.zeros(shapes.of(*result)), *result)

    # Each mask becomes an image of one channel, and each box gets the index of its mask.
    # That is -1 for padding, and -2, which gives NaN, for an index past the end.
    each = tf.cast(shapes["M"], tf.int64)
    first = tf.expand_dims(tf.cast(tf.range(shapes["N"]), tf.int64) * each, 1)  # [N, 1]
    in_range = indices < each
    assert_values(
        options.function, indices, in_range, "indices must be negative or name one of the masks"
    )
    plane = tf.where((indices >= 0) & in_range, first + indices, tf.cast(in_range, tf.int64) - 2)
    count = shapes.size("N", "K")
    boxes, plane = tf.reshape(boxes, [count, 4]), tf.reshape(plane, [count])
    planes = tf.reshape(as_float32(masks), [shapes.size("N", "M"), *shapes.of(*"HW"), 1])
    with backend.portable():
        if not context.target().has_quick_gathers:
            crops = _crop_by_axis(planes, boxes, plane, options.output_size)
        else:
            crops = roi_align(planes, boxes, options.output_size, batch_indices=plane)
    return shapes.shaped(tf.stop_gradient(tf.reshape(crops, shapes.of(*result))), *result)


def _crop_by_axis(
    planes: tf.Tensor, boxes: tf.Tensor, plane: tf.Tensor, size: Sequence[int]
) -> tf.Tensor:
    """RoIAlign of `[P, H, W, 1]` as two passes, in each of which the other axis is the channels.

    A gather then copies whole rows and not single pixels, which LiteRT does slowly.
    """
    x1, y1, x2, y2 = columns_of(boxes)
    is_live = (tf.abs(y1) <= 2.0**24) & (tf.abs(y2) <= 2.0**24)  # Or both passes must give NaN.
    count = lengths(boxes, 2)[0]
    for lo, hi, bins in [(y1, y2, size[0]), (select(is_live, x1, math.nan), x2, size[1])]:
        images, height, width, _ = lengths(planes, 4)
        strips = tf.stack([tf.zeros_like(lo), lo, tf.ones_like(lo), hi], 1)  # One pixel wide.
        rows = tf.reshape(planes, [images, height, 1, width])
        pooled = roi_align(rows, strips, (bins, 1), batch_indices=plane)  # [R, bins, 1, width]
        planes = tf.expand_dims(
            tf.transpose(tf.reshape(pooled, [count, bins, width]), [0, 2, 1]), 3
        )
        plane = tf.where(plane >= 0, tf.cast(tf.range(count), tf.int64), plane)
    return planes


def paste_masks(
    masks: tf.Tensor, boxes: tf.Tensor, size: Sequence[Length], options: PasteMasksOptions
) -> tf.Tensor:
    shapes, known = Shapes(options.function), masks.shape.rank is not None
    rank = masks.shape.rank - 2 if known else shapes.rank("boxes", boxes) - 1
    leading = [f"N{axis}" for axis in range(rank)]
    masks = shapes.input("masks", tf.stop_gradient(masks), *leading, "h", "w")
    boxes = shapes.input("boxes", tf.stop_gradient(boxes), *leading, "4")
    shapes["H"], shapes["W"] = size
    shapes.map("masks", "h", "w")
    shapes.map("image_size", "H", "W")
    result = *leading, "H", "W"
    pixels = math.prod(shapes.static(axis) or 0 for axis in result)
    rule = f"the result may hold at most {MAX_PASTED_PIXELS} pixels"
    shapes.require(pixels <= MAX_PASTED_PIXELS, rule, f"{pixels:.10g}. Paste fewer masks at a time")
    if shapes.is_empty(*result):
        dtype = masks.dtype if options.threshold is None else tf.bool
        return shapes.shaped(tf.zeros(shapes.of(*result), dtype), *result)
    shapes.indexed("the result", result)

    count = shapes["R"] = shapes.size(*leading)
    x1, y1, x2, y2 = columns_of(tf.reshape(boxes, [count, 1, 4]))  # [R, 1] each.
    across, down = x2 - x1, y2 - y1
    has_area = (across > 0) & (down > 0) & (across <= x1.dtype.max) & (down <= x1.dtype.max)
    if shapes.is_empty("h", "w"):
        shapes["h"] = shapes["w"] = 0
    values = tf.reshape(tf.cast(masks, boxes.dtype), shapes.of("R", "h", "w"))
    # The values go from [R, h, w] to [R, W, h], and then to [R, H, W].
    reached = []
    for start, length, axes in [(x1, across, "RwhW"), (y1, down, "RhWH")]:
        start, length = select(has_area, start, -math.inf), select(has_area, length, 1)
        transposed = tf.transpose(values, [0, 2, 1])
        values, along_axis = _stretch(transposed, start, length, shapes.of(*axes), options)
        reached.append(along_axis)

    if options.threshold is None:
        pasted = tf.cast(values, masks.dtype)
    else:
        in_reach = tf.expand_dims(reached[0], 1) & tf.expand_dims(reached[1], 2)  # [R, H, W]
        pasted = in_reach & (values >= constant(options.threshold, values.dtype))
    return shapes.shaped(tf.reshape(pasted, shapes.of(*result)), *result)


def _stretch(
    values: tf.Tensor,
    start: tf.Tensor,
    length: tf.Tensor,
    sizes: Sequence[Length],
    options: PasteMasksOptions,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Interpolates `[count, cells, other]` to `[count, pixels, other]`, as masks/pasting.h does.

    Also returns which of the `[count, pixels]` the mask reaches.
    """
    count, cells, other, pixels = sizes
    centres, last = tf.cast(tf.range(pixels), start.dtype) + 0.5, tf.cast(cells, start.dtype)
    position = (
        fusion_barrier(fusion_barrier(divide(fusion_barrier(centres - start), length)) * last) - 0.5
    )
    reached = (position > -1) & (position < last) & (last > 0)
    position = select(reached, position, 0)
    cell = tf.floor(position)
    fraction = tf.expand_dims(position - cell, 2)  # [count, pixels, 1]

    zero_row = count * cells
    table = tf.concat(
        [tf.reshape(values, [zero_row, other]), tf.zeros([1, other], values.dtype)], 0
    )
    row = tf.expand_dims(tf.range(count) * cells, 1) + tf.cast(cell, tf.int32)  # [count, pixels]
    near = tf.gather(table, tf.where(reached & (cell >= 0), row, zero_row)) * (1 - fraction)
    far = tf.gather(table, tf.where(reached & (cell + 1 < last), row + 1, zero_row)) * fraction
    # Only XLA fuses a product into a sum, and only at a threshold does the last bit matter.
    if options.threshold is not None and context.in_xla():
        near, far = fusion_barrier(near), fusion_barrier(far)
    return near + far, reached
