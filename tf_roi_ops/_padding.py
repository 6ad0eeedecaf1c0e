"""Marks padding, ahead of any back end."""

import tensorflow as tf

from tf_roi_ops._arguments import Arguments, TensorLike, real_type
from tf_roi_ops._portable import context
from tf_roi_ops._portable.arithmetic import as_float32, select
from tf_roi_ops._portable.shapes import Shapes


def keep(valid: tf.Tensor, values: tf.Tensor, padding: float) -> tf.Tensor:
    """Replaces the rows that are not valid, whatever they hold."""
    if values.shape.rank > valid.shape.rank:
        valid = tf.expand_dims(valid, -1)
    if values.dtype.is_floating:
        return select(valid, values, padding)
    return tf.where(valid, values, tf.cast(padding, values.dtype))


def with_rank(flags: tf.Tensor, rank: int) -> tf.Tensor:
    """Appends axes of length 1 until `flags` has at least `rank` axes."""
    for _ in range(rank - flags.shape.rank):
        flags = tf.expand_dims(flags, -1)
    return flags


def _axes(rank: int) -> list[str]:
    return ["B", "N"][2 - rank :] if rank <= 2 else [f"N{axis}" for axis in range(rank)]


def _bools(check: Arguments, name: str, value: TensorLike) -> tf.Tensor:
    bools = check.tensor(name, value, tf.bool)
    if bools.dtype != tf.bool:
        raise check.error(TypeError, name, "hold bools", bools.dtype.name)
    # XLA's `&` works on the bits of a byte, and any byte but 0 is true.
    return as_float32(bools) > 0.5 if context.in_xla() else bools


def flags_of(
    check: Arguments, valid: TensorLike, boxes: tf.Tensor, name: str = "valid"
) -> tf.Tensor:
    valid, shapes = _bools(check, name, valid), Shapes(check.function)
    axes = _axes(max(shapes.rank("boxes", boxes) - 1, 0))
    shapes.input("boxes", boxes, *axes, "coordinates")
    return shapes.input(name, valid, *axes)


def flags_of_scores(check: Arguments, valid: TensorLike, scores: tf.Tensor) -> tf.Tensor:
    """For each row of `[B, N, C]` scores, or for each score."""
    valid, shapes = _bools(check, "valid", valid), Shapes(check.function)
    axes = ["B"] * (shapes.rank("scores", scores) >= 3) + ["N", "C"]
    shapes.input("scores", scores, *axes)
    return shapes.input("valid", valid, *(axes if valid.shape.rank == len(axes) else axes[:-1]))


def one_for_each_box(check: Arguments, name: str, values: tf.Tensor, valid: tf.Tensor) -> tf.Tensor:
    """Checks a shape that would otherwise broadcast with `valid`."""
    shapes = Shapes(check.function)
    axes = _axes(shapes.rank("valid", valid))
    shapes.input("valid", valid, *axes)
    return shapes.input(name, values, *axes)


def require_values(check: Arguments, holds: tf.Tensor, rule: str) -> None:
    """Raises where a compiled op would. Elsewhere the caller takes a wrong value for padding."""
    on_cpu = "CPU" in holds.device or not tf.config.get_visible_devices("GPU")
    if on_cpu and not context.in_xla() and not context.is_requested():
        tf.debugging.Assert(tf.reduce_all(holds), [f"{check.function}: {rule}."])


def whole_numbers(
    check: Arguments, name: str, value: TensorLike, valid: tf.Tensor | None = None
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """As int64 with -1 for padding, and which are valid. Keras keeps labels as floats."""
    numbers = check.numbers(name, value, None if hasattr(value, "dtype") else tf.int64)
    if valid is not None:
        numbers = one_for_each_box(check, name, numbers, valid)
    if numbers.dtype.is_floating:
        numbers = tf.cast(numbers, real_type(numbers))
        is_whole = (tf.abs(numbers) <= 2.0**62) & tf.equal(numbers, tf.floor(numbers))
        holds = is_whole if valid is None else is_whole | ~valid
        require_values(check, holds, f"{name} must hold whole numbers")
        valid = is_whole if valid is None else is_whole & valid
        return tf.cast(select(valid, numbers, -1), tf.int64), valid
    numbers = tf.cast(numbers, tf.int64)
    return numbers if valid is None else keep(valid, numbers, -1), valid
