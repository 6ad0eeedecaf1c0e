"""Handles padding before a back end sees it: checks `valid` masks, and neutralises masked rows."""

from typing import Any

import tensorflow as tf

from tf_roi_ops._core.arguments import Arguments, real_type
from tf_roi_ops._core.arithmetic import clean_bools, select
from tf_roi_ops._core.run_time_checks import require_values
from tf_roi_ops._core.shapes import Shapes, batch_axis

_PAST_EVERY_END = 2.0**31


def mask_rows(valid: tf.Tensor, values: tf.Tensor, padding: float) -> tf.Tensor:
    """Replaces the rows of `values` that are not valid with `padding`, even if they hold NaN."""
    if values.shape.rank > valid.shape.rank:
        valid = tf.expand_dims(valid, -1)
    if values.dtype.is_floating:
        return select(valid, values, padding)
    return tf.where(valid, values, tf.cast(padding, values.dtype))


def with_rank(mask: tf.Tensor, rank: int) -> tf.Tensor:
    """Appends axes of length 1 until `mask` has at least `rank` axes."""
    for _ in range(rank - mask.shape.rank):
        mask = tf.expand_dims(mask, -1)
    return mask


def _axes(rank: int) -> list[str]:
    return ["B", "N"][2 - rank :] if rank <= 2 else [f"N{axis}" for axis in range(rank)]


def check_valid_mask(
    check: Arguments, valid: Any, boxes: tf.Tensor, name: str = "valid"
) -> tf.Tensor:
    """Converts a mask that must have one bool for each box."""
    valid, shapes = clean_bools(check.bools(name, valid)), Shapes(check.function)
    axes = _axes(max(shapes.rank("boxes", boxes) - 1, 0))
    shapes.input("boxes", boxes, *axes, "coordinates")
    return shapes.input(name, valid, *axes)


def check_score_mask(check: Arguments, valid: Any, scores: tf.Tensor) -> tf.Tensor:
    """Converts a mask with one bool for each row of `[B, N, C]` scores, or for each score."""
    valid, shapes = clean_bools(check.bools("valid", valid)), Shapes(check.function)
    axes = [*batch_axis(shapes.rank("scores", scores) >= 3), "N", "C"]
    shapes.input("scores", scores, *axes)
    return shapes.input("valid", valid, *(axes if valid.shape.rank == len(axes) else axes[:-1]))


def check_one_for_each_box(
    check: Arguments, name: str, values: tf.Tensor, valid: tf.Tensor
) -> tf.Tensor:
    """Checks that `values` has the shape of `valid`, with which it would otherwise broadcast."""
    shapes = Shapes(check.function)
    axes = _axes(shapes.rank("valid", valid))
    shapes.input("valid", valid, *axes)
    return shapes.input(name, values, *axes)


def to_indices(
    check: Arguments, name: str, value: Any, valid: tf.Tensor | None = None
) -> tf.Tensor:
    """Converts indices or classes to int64, with -1 for those that are not valid.

    They may be floats that hold whole numbers, as Keras keeps labels as floats.
    """
    numbers = check.numbers(name, value, None if hasattr(value, "dtype") else tf.int64)
    is_float = numbers.dtype.is_floating
    numbers = tf.cast(numbers, real_type(numbers) if is_float else tf.int64)
    if valid is not None:
        numbers = mask_rows(valid, check_one_for_each_box(check, name, numbers, valid), -1)
    if not is_float:
        return numbers
    is_whole = is_index(numbers)
    require_values(check.function, numbers, is_whole, f"{name} must hold whole numbers")
    return tf.cast(select(is_whole, numbers, _PAST_EVERY_END), tf.int64)


def is_index(floats: tf.Tensor) -> tf.Tensor:
    """Which floats are whole numbers that an int64 can hold."""
    return (tf.abs(floats) <= 2.0**62) & tf.equal(floats, tf.floor(floats))
