"""The public function that gathers rows."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from tf_roi_ops._boxes.valid import to_indices
from tf_roi_ops._core.arguments import Arguments, lengths, to_python
from tf_roi_ops._core.gradients import gather_rows
from tf_roi_ops._core.public import TensorLike, public_op
from tf_roi_ops._core.run_time_checks import assert_values, invalid_value, require
from tf_roi_ops._core.shapes import Shapes


@public_op
def take(
    values: TensorLike | tf.RaggedTensor,
    indices: TensorLike,
    *,
    fill: TensorLike = 0,
    batch_dims: int | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """Gathers rows, where a negative index, as from `nms` or `match_boxes`, gives `fill`.

    This is `tf.gather` for padded batches. It is differentiable in `values`.

    Args:
        values: `[B..., M, ...]`, or ragged `[B, (M), ...]`: M rows for each image, of numbers or
            bools.
        indices: `[B..., K...]`, each less than M.
        fill: A scalar that the type of `values` can hold.
        batch_dims: The number of axes `B...`, by default all but the last of `indices`. With 0, all
            images read one list.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[B..., K..., ...]`, in the type of `values`.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if an index is M or more. On a GPU and under XLA,
            its row is NaN, or the extreme of an integer type.

    Examples:
        >>> take([[10, 20], [30, 40]], [[1, -1], [0, 0]]).numpy().tolist()
        [[20, 0], [30, 30]]
    """
    check, shapes = Arguments("take"), Shapes("take")
    indices = to_indices(check, "indices", indices)
    rank = shapes.rank("indices", indices)
    batch_dims = max(rank - 1, 0) if batch_dims is None else to_python(batch_dims)
    if not 0 <= check.number("batch_dims", batch_dims, whole=True) <= rank:
        raise check.error(ValueError, "batch_dims", f"be from 0 to {rank}", batch_dims)
    batch = [f"B{axis}" for axis in range(batch_dims)]
    indices = shapes.input("indices", indices, *batch, *(f"K{k}" for k in range(batch_dims, rank)))
    rows, starts, counts = _as_rows(check, shapes, values, batch)
    each = [*shapes.of(*batch), *[1] * (rank - batch_dims)]
    starts, counts = (tf.reshape(tf.cast(x, tf.int64), each) for x in (starts, counts))
    in_range = indices < counts  # [B..., K...]
    assert_values(
        "take", indices, in_range, "indices must be less than the number of rows in values"
    )

    total, *row_shape = lengths(rows, rows.shape.rank)
    # Two more rows: one that negative indices read, and one for those past the end.
    fill_value = shapes.input("fill", _fill_value(check, fill, rows.dtype))
    extras = fill_value, tf.constant(invalid_value(rows.dtype), rows.dtype)
    table = tf.concat([rows, *(tf.fill([1, *row_shape], x) for x in extras)], 0)
    extra = tf.cast(total, tf.int64) + tf.cast(~in_range, tf.int64)
    at = tf.where((indices >= 0) & in_range, starts + indices, extra)
    return gather_rows(table, at, total + 2) if table.dtype.is_floating else tf.gather(table, at)


def _fill_value(check: Arguments, fill: Any, dtype: tf.DType) -> tf.Tensor:
    """Converts `fill` to the type of the values.

    A cast alone would wrap -1 around to 255, and turn NaN into an integer.
    """
    rule, value = (
        f"fit the values' type, {dtype.name}. Choose another, or cast them",
        to_python(fill),
    )
    if isinstance(value, int | float) and not can_hold(dtype, value):
        raise check.error(ValueError, "fill", rule, value)
    given = check.tensor("fill", fill, dtype)
    fill_value = tf.cast(given, dtype)
    if tf.is_tensor(value) and given.dtype != dtype and not dtype.is_floating:
        is_kept = tf.equal(*(tf.cast(x, tf.float64) for x in (given, fill_value)))
        require(check.function, tf.reduce_all(is_kept), f"fill must {rule}")
    return fill_value


def can_hold(dtype: tf.DType, value: float) -> bool:
    """Whether a type can hold a number."""
    if dtype.is_floating:
        return abs(value) <= float(dtype.max) or not math.isfinite(value)
    if dtype.is_integer:
        return dtype.min <= value <= dtype.max and value == int(value)
    return dtype != tf.bool or value in (0, 1)


def _as_rows(
    check: Arguments, shapes: Shapes, values: Any, batch: list[str]
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the rows of all lists as one table, and where each list starts and how long it is."""
    if isinstance(values, tf.RaggedTensor):
        if len(batch) != 1:
            raise check.error(ValueError, "batch_dims", "be 1 for ragged values", len(batch))
        starts = shapes.input("the rows of values", values.row_starts(), *batch)
        rows = values.values
        return rows.to_tensor() if values.ragged_rank > 1 else rows, starts, values.row_lengths()
    values = check.tensor("values", values)
    row = [f"D{axis}" for axis in range(shapes.rank("values", values) - len(batch) - 1)]
    values = shapes.input("values", values, *batch, "M", *row)
    lists = shapes.size(*batch)
    rows = tf.reshape(values, [lists * shapes["M"], *shapes.of(*row)])
    return rows, tf.range(lists) * shapes["M"], tf.fill([lists], shapes["M"])
