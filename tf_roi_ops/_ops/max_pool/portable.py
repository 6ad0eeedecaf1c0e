"""Max pooling with a mask, and its inverse, from built-in ops."""

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import real_type
from tf_roi_ops._core.gradients import gather_rows, reshape
from tf_roi_ops._core.loops import MAX_UNROLLED, Length, max_trip_count, min_length
from tf_roi_ops._core.run_time_checks import require_values
from tf_roi_ops._core.segments import segment_max
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._maps.maximum import CellBins, maximum_of_cells
from tf_roi_ops._maps.table import BinLayout, table_of
from tf_roi_ops._maps.windows import SlidingWindow
from tf_roi_ops._ops.max_pool.options import MaxPoolWithMaskOptions

MAP, POOLED = ("N", "H", "W", "C"), ("N", "h", "w", "C")


def _window(axis: int, options: MaxPoolWithMaskOptions) -> SlidingWindow:
    return SlidingWindow(
        options.pool_size[axis], options.strides[axis], options.padding[axis], options.same
    )


def _count_windows(shapes: Shapes, axis: int, options: MaxPoolWithMaskOptions) -> Length:
    """The length of the result along axis 0 (down) or 1 (across)."""
    window, size, side = _window(axis, options), shapes["HW"[axis]], ("height", "width")[axis]
    if options.same:
        return window.outputs(size)
    travel = size + 2 * window.padding - window.size
    got = f"a {side} of {window.size} for a padded {side} of {travel + window.size}"
    fits = travel > (-window.stride if options.ceil_mode else -1)
    shapes.require(fits, "pool_size must fit the padded map", got)
    up = (window.stride - 1) * options.ceil_mode
    count = (travel + up) // window.stride + 1
    if options.ceil_mode:  # A last window that would start beyond the input is left out.
        count = min_length(count, (size + window.padding + up) // window.stride)
    # A window of padding alone would have no cell for its mask.
    return count * min_length(size, 1) if window.padding else count


def _windows(shapes: Shapes, axis: int, options: MaxPoolWithMaskOptions) -> CellBins:
    """The cells of each window: `[1, h, 1, 1]` for axis 0, and `[1, 1, w, 1]` for axis 1."""
    window, (size, count) = _window(axis, options), shapes.of("HW"[axis], "hw"[axis])
    start = tf.range(count) * window.stride - window.padding_before(size)
    start = tf.reshape(start, [1, 1, -1, 1] if axis else [1, -1, 1, 1])
    begin, end = tf.maximum(start, 0), tf.minimum(start + window.size, size)
    most = window.size if window.size <= MAX_UNROLLED else max_trip_count(end - begin)
    return CellBins(begin, end, most)


def _slicer(
    features: tf.Tensor, shapes: Shapes, options: MaxPoolWithMaskOptions
) -> Callable[[int, int], tf.Tensor] | None:
    """A function that gives cell `(i, j)` of every window as a strided slice, if that is better.

    XLA fuses slices better than gathers. They serve small windows that lie within the map.
    """
    overhangs = options.same or options.ceil_mode or any(options.padding)
    if not context.in_xla() or overhangs or math.prod(options.pool_size) > MAX_UNROLLED:
        return None
    (down, across), (h, w) = options.strides, shapes.of("h", "w")
    pixels = tf.cast(tf.stop_gradient(features), real_type(features))
    return lambda i, j: pixels[:, i : i + h * down : down, j : j + w * across : across]


def max_pool_with_mask(
    features: tf.Tensor, options: MaxPoolWithMaskOptions
) -> tuple[tf.Tensor, tf.Tensor]:
    shapes = Shapes(options.function)
    features = shapes.input("features", features, *MAP)
    shapes.map("features", "H", "W")
    shapes["h"], shapes["w"] = (_count_windows(shapes, axis, options) for axis in (0, 1))
    shapes.map("the result", "h", "w")
    shapes.indexed("features", MAP)
    shapes.indexed("the result", POOLED)
    if shapes.is_empty(*POOLED):
        values = shapes.shaped(reshape(features, shapes.of(*POOLED)), *POOLED)
        return values, shapes.shaped(tf.zeros(shapes.of(*POOLED), tf.int32), *POOLED)

    images, height, width, channels = shapes.of(*MAP)
    cells = shapes.size("N", "H", "W")
    first_row = tf.reshape(tf.range(images) * (height * width), [-1, 1, 1, 1])  # [N, 1, 1, 1]
    values, mask = maximum_of_cells(
        table_of([features], [cells], channels, groups=1),
        BinLayout(first_row, width, 1, cells, shapes.of(*POOLED)),
        _windows(shapes, 0, options),
        _windows(shapes, 1, options),
        argmax=True,
        sliced=_slicer(features, shapes, options),
    )
    return shapes.shaped(tf.cast(values, features.dtype), *POOLED), shapes.shaped(mask, *POOLED)


def max_unpool(values: tf.Tensor, mask: tf.Tensor, size: Sequence[Length]) -> tf.Tensor:
    """Gathers into the result: each cell first finds the value that stays in it.

    A scatter would not do, as runtimes disagree on which of several writes stays.
    """
    shapes = Shapes("max_unpool")
    values, mask = shapes.input("values", values, *POOLED), shapes.input("mask", mask, *POOLED)
    static = [tf.get_static_value(side) for side in size]
    shapes["H"], shapes["W"] = (
        s if n is None else int(n) for s, n in zip(size, static, strict=True)
    )
    shapes.require(
        (shapes["H"] >= 0) & (shapes["W"] >= 0), "output_size must not be negative", static
    )
    shapes.map("mask", "h", "w")
    shapes.map("output_size", "H", "W")
    shapes.indexed("values", POOLED)
    shapes.indexed("the result", MAP)

    count, elements = shapes.size(*POOLED), shapes.size(*MAP)
    if shapes.is_empty(*POOLED):
        sources = tf.zeros([elements], tf.int32)
    else:
        images, height, width, channels = shapes.of(*MAP)
        first_cell = tf.reshape(tf.range(images) * (height * width), [-1, 1, 1, 1])
        on_map = (mask >= 0) & (mask < height * width)  # [N, h, w, C]
        rule = "mask must be -1 or one of the cells of the output"
        require_values("max_unpool", mask, on_map | tf.equal(mask, -1), rule)
        targets = tf.where(on_map, (first_cell + mask) * channels + tf.range(channels), elements)
        # For each cell, the last value that names it, counted from 1.
        sources = segment_max(tf.range(1, count + 1), tf.reshape(targets, [-1]), elements)
    # Choice 0 is the zero for cells that no value names.
    choices = tf.concat([tf.zeros([1], values.dtype), reshape(values, [count])], 0)
    return shapes.shaped(reshape(gather_rows(choices, sources, count + 1), shapes.of(*MAP)), *MAP)
