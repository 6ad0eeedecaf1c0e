"""Ragged lists, as the padded ones that a back end takes."""

from typing import Any

import tensorflow as tf

from tf_roi_ops._arguments import Arguments, lengths
from tf_roi_ops._portable import context
from tf_roi_ops._portable.batch_indices import list_of_each_box
from tf_roi_ops._portable.gradients import take
from tf_roi_ops._portable.loops import longest


def values_of_equal_rows(
    check: Arguments, name: str, value: Any, other_name: str, other: tf.RaggedTensor, numbers: int
) -> tf.Tensor:
    if not isinstance(value, tf.RaggedTensor):
        raise check.error(
            TypeError, name, f"be ragged to pair with ragged {other_name}", "dense ones"
        )
    splits = [tf.cast(x.row_splits, tf.int64) for x in (value, other)]
    message = f"{check.function}: {name} and {other_name} must have rows of equal lengths."
    with tf.control_dependencies([tf.debugging.assert_equal(*splits, message=message)]):
        return tf.identity(
            check.ragged_values(name, value, numbers) if value.shape.rank > 2 else value.values
        )


def padded_boxes(check: Arguments, name: str, boxes: tf.RaggedTensor, numbers: int) -> tf.Tensor:
    """`[B, M, 4]`, padded with zeros. `to_tensor` does not compile under XLA."""
    values = check.ragged_values(name, boxes, numbers)
    count, width = lengths(values, 2)
    splits = tf.expand_dims(tf.cast(boxes.row_splits, tf.int32), 1)
    # XLA needs a length that no value decides.
    rows = splits[:-1] + tf.range(count if context.in_xla() else longest(boxes.row_lengths()))
    table = tf.concat([values, tf.zeros([1, width], values.dtype)], 0)
    return take(table, tf.where(rows < splits[1:], rows, count), count + 1)


def without_padded_columns(
    matrix: tf.Tensor, rows: tf.RaggedTensor | None, columns: tf.RaggedTensor
) -> tf.RaggedTensor:
    """Makes `[B, N, M]` ragged as `columns` is, or else the `[R, M]` of ragged `rows`."""
    counts = columns.row_lengths()
    if rows is None:
        images, each, width = lengths(matrix, 3)
        counts = tf.reshape(tf.tile(tf.expand_dims(counts, 1), [1, each]), [-1])
    else:
        total, width = lengths(matrix, 2)
        ends = tf.cast(rows.row_splits[1:], tf.int64)
        counts = tf.gather(counts, list_of_each_box(ends, lengths(ends, 1)[0], total))
    is_real = tf.range(width) < tf.expand_dims(tf.cast(counts, tf.int32), 1)
    values = tf.boolean_mask(tf.reshape(matrix, [-1]), tf.reshape(is_real, [-1]))
    inner = tf.RaggedTensor.from_row_lengths(values, counts, validate=False)
    if rows is not None:
        return rows.with_values(inner)
    each, images = (tf.cast(n, counts.dtype) for n in (each, images))
    return tf.RaggedTensor.from_uniform_row_length(inner, each, images, validate=False)
