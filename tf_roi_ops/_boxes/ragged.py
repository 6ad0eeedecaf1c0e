"""Converts ragged lists of boxes to the flat or padded ones that a back end takes, and back."""

from typing import Any

import tensorflow as tf

from tf_roi_ops._core import context, run_time_checks
from tf_roi_ops._core.arguments import Arguments, lengths
from tf_roi_ops._core.gradients import gather_rows
from tf_roi_ops._core.loops import Length, loop, max_trip_count


def values_of_equal_rows(
    check: Arguments, name: str, value: Any, other_name: str, other: tf.RaggedTensor, numbers: int
) -> tf.Tensor:
    """The flat values of a ragged tensor whose rows must be as long as those of `other`."""
    if not isinstance(value, tf.RaggedTensor):
        raise check.error(
            TypeError, name, f"be ragged to pair with ragged {other_name}", "dense ones"
        )
    splits = [tf.cast(x.row_splits, tf.int64) for x in (value, other)]
    rule = f"{name} and {other_name} must have rows of equal lengths"
    holds = tf.reduce_all(tf.equal(*splits))
    with tf.control_dependencies(run_time_checks.require(check.function, holds, rule)):
        return tf.identity(
            check.ragged_values(name, value, numbers) if value.shape.rank > 2 else value.values
        )


def padded_boxes(check: Arguments, name: str, boxes: tf.RaggedTensor, numbers: int) -> tf.Tensor:
    """Ragged boxes as `[B, M, 4]`, padded with zeros. `to_tensor` does not compile under XLA."""
    values = check.ragged_values(name, boxes, numbers)
    count, width = lengths(values, 2)
    splits = tf.expand_dims(tf.cast(boxes.row_splits, tf.int32), 1)  # [B + 1, 1]
    # XLA needs a length that no value decides.
    rows = splits[:-1] + tf.range(
        count if context.in_xla() else max_trip_count(boxes.row_lengths())
    )
    table = tf.concat([values, tf.zeros([1, width], values.dtype)], 0)
    return gather_rows(table, tf.where(rows < splits[1:], rows, count), count + 1)


def without_padded_columns(
    matrix: tf.Tensor, rows: tf.RaggedTensor | None, columns: tf.RaggedTensor
) -> tf.RaggedTensor:
    """Drops the columns of an IoU matrix that belong to the padding of the ragged list `columns`.

    The matrix is `[B, N, M]`, or `[R, M]` if the first list, `rows`, is ragged too.
    """
    counts = columns.row_lengths()
    if rows is None:
        images, each, width = lengths(matrix, 3)
        counts = tf.reshape(tf.expand_dims(counts, 1) + tf.zeros([each], counts.dtype), [-1])
    else:
        total, width = lengths(matrix, 2)
        ends = tf.cast(rows.row_splits[1:], tf.int64)
        counts = tf.gather(counts, segment_ids(ends, lengths(ends, 1)[0], total))
    # [rows of the matrix, M]
    is_real = tf.range(width) < tf.expand_dims(tf.cast(counts, tf.int32), 1)
    values = tf.boolean_mask(tf.reshape(matrix, [-1]), tf.reshape(is_real, [-1]))
    inner = tf.RaggedTensor.from_row_lengths(values, counts, validate=False)
    if rows is not None:
        return rows.with_values(inner)
    each, images = (tf.cast(n, counts.dtype) for n in (each, images))
    return tf.RaggedTensor.from_uniform_row_length(inner, each, images, validate=False)


def segment_ids(ends: tf.Tensor, lists: Length, box_count: Length) -> tf.Tensor:
    """For each of `box_count` boxes, which list it is in, from the lists' rising `ends`.

    This is `tf.searchsorted`, which LiteRT lacks, as a binary search of all boxes at once. With
    ends of `[2, 2, 3]`, three boxes give `[0, 0, 2]`.
    """
    boxes = tf.cast(tf.range(box_count), tf.int64)
    if not context.target().has_loops:  # With no loop, each box is compared with every end.
        return tf.reduce_sum(tf.cast(ends <= tf.expand_dims(boxes, 1), tf.int32), 1)
    padded = tf.concat([ends, [2**62]], 0)

    def halve(_: tf.Tensor, state: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        first, width = state  # Each answer is one of `width` numbers from `first` on.
        half = width // 2
        passed = tf.gather(padded, first + half - 1) <= boxes  # [box_count]
        return first + tf.cast(passed, tf.int32) * half, width - half

    start = tf.zeros_like(boxes, tf.int32), tf.convert_to_tensor(lists + 1)
    return loop(lambda _, state: state[1] > 1, halve, start)[0]
