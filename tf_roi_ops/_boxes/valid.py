"""Handles padding before a back end sees it: checks `valid` masks, and neutralises masked rows."""

from typing import Any

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import Arguments, real_type
from tf_roi_ops._core.arithmetic import as_float32, select
from tf_roi_ops._core.shapes import Shapes, batch_axis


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


def check_bools(check: Arguments, name: str, value: Any) -> tf.Tensor:
    bools = check.tensor(name, value, tf.bool)
    if bools.dtype != tf.bool:
        raise check.error(TypeError, name, "hold bools", bools.dtype.name)
    # XLA's `&` works on the bits of a byte, and any byte but 0 is true.
    return as_float32(bools) > 0.5 if context.in_xla() else bools


def check_valid_mask(
    check: Arguments, valid: Any, boxes: tf.Tensor, name: str = "valid"
) -> tf.Tensor:
    """Converts a mask that must have one bool for each box."""
    valid, shapes = check_bools(check, name, valid), Shapes(check.function)
    axes = _axes(max(shapes.rank("boxes", boxes) - 1, 0))
    shapes.input("boxes", boxes, *axes, "coordinates")
    return shapes.input(name, valid, *axes)


def check_score_mask(check: Arguments, valid: Any, scores: tf.Tensor) -> tf.Tensor:
    """Converts a mask with one bool for each row of `[B, N, C]` scores, or for each score."""
    valid, shapes = check_bools(check, "valid", valid), Shapes(check.function)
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


def require_values(check: Arguments, holds: tf.Tensor, rule: str) -> None:
    """Asserts a rule on the contents of a tensor, wherever a native op would raise for it.

    On a GPU, under XLA and in the portable back end, the caller takes a wrong value for padding.
    """
    on_cpu = "CPU" in holds.device or not tf.config.get_visible_devices("GPU")
    if on_cpu and not context.in_xla() and not context.wants_portable():
        tf.debugging.Assert(tf.reduce_all(holds), [f"{check.function}: {rule}."])


def to_indices(
    check: Arguments, name: str, value: Any, valid: tf.Tensor | None = None
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Converts indices or classes to int64, with -1 for padding, and says which are valid.

    They may be floats that hold whole numbers, as Keras keeps labels as floats.
    """
    numbers = check.numbers(name, value, None if hasattr(value, "dtype") else tf.int64)
    if valid is not None:
        numbers = check_one_for_each_box(check, name, numbers, valid)
    if numbers.dtype.is_floating:
        numbers = tf.cast(numbers, real_type(numbers))
        is_whole = (tf.abs(numbers) <= 2.0**62) & tf.equal(numbers, tf.floor(numbers))
        holds = is_whole if valid is None else is_whole | ~valid
        require_values(check, holds, f"{name} must hold whole numbers")
        valid = is_whole if valid is None else is_whole & valid
        return tf.cast(select(valid, numbers, -1), tf.int64), valid
    numbers = tf.cast(numbers, tf.int64)
    return numbers if valid is None else mask_rows(valid, numbers, -1), valid
