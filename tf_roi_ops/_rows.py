"""Choosing rows of a padded batch. Both functions are stock ops on every back end."""

import math
from typing import Any

import tensorflow as tf

from tf_roi_ops._boxes.valid import require_values, to_indices
from tf_roi_ops._core.arguments import Arguments, lengths, options_from, to_python
from tf_roi_ops._core.gradients import gather_rows
from tf_roi_ops._core.public import TensorLike, no_autograph
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._options import SampleMatchesOptions


@no_autograph
def take(
    values: TensorLike,
    indices: TensorLike,
    *,
    fill: Any = 0,
    batch_dims: int | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """Gathers rows, where a negative index, as from `nms` or `match_boxes`, gives `fill`.

    Differentiable in `values`.

    Args:
        values: `[B..., M, ...]`, or ragged `[B, (M), ...]`, of numbers or bools.
        indices: `[B..., K...]`, each less than M.
        fill: A scalar that the type of `values` can hold.
        batch_dims: The number of axes `B...`, by default all but the last of `indices`. With 0, all
            images read one list.
        name: A name scope for the ops.

    Returns:
        `[B..., K..., ...]`, in the type of `values`.

    >>> take([[10, 20], [30, 40]], [[1, -1], [0, 0]]).numpy().tolist()
    [[20, 0], [30, 30]]
    """
    check, shapes = Arguments("take"), Shapes("take")
    with tf.name_scope(name or check.function):
        indices, _ = to_indices(check, "indices", indices)
        rank = shapes.rank("indices", indices)
        batch_dims = max(rank - 1, 0) if batch_dims is None else to_python(batch_dims)
        if not 0 <= check.number("batch_dims", batch_dims, whole=True) <= rank:
            raise check.error(ValueError, "batch_dims", f"be from 0 to {rank}", batch_dims)
        batch = [f"B{axis}" for axis in range(batch_dims)]
        indices = shapes.input(
            "indices", indices, *batch, *(f"K{k}" for k in range(batch_dims, rank))
        )
        rows, starts, counts = _as_rows(check, shapes, values, batch)
        each = [*shapes.of(*batch), *[1] * (rank - batch_dims)]
        starts, counts = (tf.reshape(tf.cast(x, tf.int64), each) for x in (starts, counts))
        require_values(
            check, indices < counts, "indices must be less than the number of rows in values"
        )

        total, *row_shape = lengths(rows, rows.shape.rank)
        filler = _filler(check, fill, rows.dtype)
        table = tf.concat([rows, tf.fill([1, *row_shape], shapes.input("fill", filler))], 0)
        is_row = (indices >= 0) & (indices < counts)
        at = tf.where(is_row, starts + indices, tf.cast(total, tf.int64))
        return (
            gather_rows(table, at, total + 1) if table.dtype.is_floating else tf.gather(table, at)
        )


def _filler(check: Arguments, fill: Any, dtype: tf.DType) -> tf.Tensor:
    """A cast alone would wrap -1 round to 255, and turn NaN into an integer."""
    rule, value = (
        f"fit the values' type, {dtype.name}. Choose another, or cast them",
        to_python(fill),
    )
    if isinstance(value, int | float) and not _holds(dtype, value):
        raise check.error(ValueError, "fill", rule, value)
    given = check.tensor("fill", fill, dtype)
    filler = tf.cast(given, dtype)
    if tf.is_tensor(value) and given.dtype != dtype and not dtype.is_floating:
        is_kept = tf.equal(*(tf.cast(x, tf.float64) for x in (given, filler)))
        require_values(check, is_kept, f"fill must {rule}")
    return filler


def _holds(dtype: tf.DType, value: float) -> bool:
    if dtype.is_floating:
        return abs(value) <= float(dtype.max) or not math.isfinite(value)
    if dtype.is_integer:
        return dtype.min <= value <= dtype.max and value == int(value)
    return dtype != tf.bool or value in (0, 1)


def _as_rows(
    check: Arguments, shapes: Shapes, values: TensorLike, batch: list[str]
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The rows of all lists, and where each list starts and how many it has."""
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


@no_autograph
def sample_matches(
    indices: TensorLike,
    count: int,
    *,
    seed: Any,
    positive_fraction: float = SampleMatchesOptions.positive_fraction,
    name: str | None = None,
) -> tf.Tensor:
    """Draws the boxes of each image to train on, uniformly and without replacement.

    Args:
        indices: `[..., N]`, from `match_boxes`. A box with -2 is never drawn.
        count: How many to draw.
        seed: A stateless seed of shape `[2]`, or a `keras.random.SeedGenerator`.
        positive_fraction: At most `floor(count * positive_fraction)` are matched boxes. Background
            makes up the rest.
        name: A name scope for the ops.

    Returns:
        `[..., count]`, the positions of the boxes: matched ones first, and padded with -1.

    >>> sample_matches([-1, -2, 7], 4, seed=[1, 2]).numpy().tolist()
    [2, 0, -1, -1]
    """
    check, shapes = Arguments("sample_matches"), Shapes("sample_matches")
    options = options_from(
        SampleMatchesOptions, {}, count=count, positive_fraction=positive_fraction
    )
    count = options.count
    with tf.name_scope(name or check.function):
        indices, is_whole = to_indices(check, "indices", indices)
        indices = (
            indices if is_whole is None else tf.where(is_whole, indices, tf.constant(-2, tf.int64))
        )
        batch = [f"B{axis}" for axis in range(shapes.rank("indices", indices) - 1)]
        indices = shapes.input("indices", indices, *batch, "N")
        seed = check.integers("seed", seed.next() if hasattr(seed, "next") else seed)
        seed = tf.cast(shapes.input("seed", seed, "2"), tf.int64)
        keys = tf.random.stateless_uniform(shapes.of(*batch, "N"), seed, 0, tf.int32.max, tf.int32)

        def draw(candidates: tf.Tensor, most: int) -> tf.Tensor:
            """Those with the highest keys. The padding is for lists shorter than `most`."""
            padding = tf.fill([*shapes.of(*batch), most], -1)
            drawn = tf.math.top_k(tf.concat([tf.where(candidates, keys, -1), padding], -1), most)
            return tf.where(drawn.values >= 0, drawn.indices, -1)

        most_matched = math.floor(count * options.positive_fraction)
        matched, background = draw(indices >= 0, most_matched), draw(tf.equal(indices, -1), count)
        found = tf.reduce_sum(tf.cast(matched >= 0, tf.int32), -1, keepdims=True)
        slots = tf.range(count)
        at = tf.where(slots < found, slots, slots - found + most_matched)
        return tf.gather(tf.concat([matched, background], -1), at, axis=-1, batch_dims=len(batch))
