"""Reduces the six ways to say which image a box belongs to, to a flat list with batch indices."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roi_ops._boxes.formats import check_numbers, numbers_in
from tf_roi_ops._boxes.ragged import values_of_equal_rows
from tf_roi_ops._boxes.valid import check_valid_mask, mask_rows, to_indices
from tf_roi_ops._core.arguments import Arguments, lengths, real_type
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.eager_constants import repeated_range, reshape
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._ops.roi import native, portable
from tf_roi_ops._ops.roi.options import CountSource

_FORMS = "have shape [R, {0}], [R, {1}], [N, K, {0}] or ragged [N, (K), {0}]"
_MOST_CACHED = 2**14  # Boxes. Beside more, the cost of a call does not show.


class Boxes(NamedTuple):
    """The arguments with which a caller gives boxes, unchecked."""

    boxes: Any
    batch_indices: TensorLike | None
    boxes_per_image: TensorLike | None
    valid: TensorLike | None
    box_format: str


class FlatBoxes(NamedTuple):
    boxes: tf.Tensor  # [R, 4]
    batch_indices: tf.Tensor  # [R]
    # Gives a result with a row for each box the leading axes that the user's boxes had.
    unflatten: Callable[[tf.Tensor], Any] = lambda rows: rows
    has_equal_rows: bool = False  # Then the indices follow from the shape, and need no check.


def flatten_boxes(check: Arguments, features: tf.Tensor, given: Boxes) -> FlatBoxes:
    """Tells the form of the boxes by their shape and by the other arguments, and flattens them."""
    boxes, batch_indices, boxes_per_image, valid, box_format = given
    numbers, map_count = numbers_in(box_format), features.shape[0]
    backend = native if use_native() else portable
    ragged = boxes if isinstance(boxes, tf.RaggedTensor) else None
    values = boxes if ragged is None else check.ragged_values("boxes", ragged, numbers)
    values = check.boxes("boxes", values, real_type(features), numbers)
    shape = values.shape if ragged is None else ragged.shape
    is_named = batch_indices is not None or boxes_per_image is not None
    has_column = not is_named and ragged is None and shape.rank == 2 and shape[1] == numbers + 1
    if not has_column:
        check_numbers(check, "boxes", values.shape, box_format)
    if valid is not None:
        if ragged is not None:
            valid = values_of_equal_rows(check, "valid", valid, "boxes", ragged, numbers)
        valid = tf.reshape(check_valid_mask(check, valid, values), [-1])

    def flat(boxes: tf.Tensor, indices: tf.Tensor, *rest: Any, **named: Any) -> FlatBoxes:
        indices = indices if valid is None else mask_rows(valid, indices, -1)
        return FlatBoxes(boxes, indices, *rest, **named)

    def from_counts(flat: tf.Tensor, counts: TensorLike, source: CountSource) -> tf.Tensor:
        rows = flat if numbers == 4 else flat[:, :4]  # Only their count is read.
        return backend.indices_from_counts(check.function, features, rows, counts, source)

    def of_equal_rows(flat: tf.Tensor, images: Any, each: Any, source: CountSource) -> tf.Tensor:
        if tf.executing_eagerly() and images == map_count and images * each <= _MOST_CACHED:
            return repeated_range(images, each)
        rows = flat if numbers == 4 else flat[:, :4]
        return backend.indices_of_equal_rows(check.function, features, rows, images, each, source)

    if batch_indices is not None and boxes_per_image is not None:
        raise ValueError(f"{check.function}: give batch_indices or boxes_per_image, not both.")
    if is_named:
        if not shape.is_compatible_with([None, numbers]):
            rule = f"have shape [R, {numbers}] beside batch_indices or boxes_per_image"
            raise check.error(ValueError, "boxes", rule, shape.as_list())
        if batch_indices is not None:
            return FlatBoxes(values, to_indices(check, "batch_indices", batch_indices, valid))
        counts = to_indices(check, "boxes_per_image", boxes_per_image)
        return flat(values, from_counts(values, counts, "boxes_per_image"))

    if ragged is not None:
        counts = tf.cast(ragged.row_lengths(), tf.int64)
        return flat(values, from_counts(values, counts, "rows"), ragged.with_values)
    forms = _FORMS.format(numbers, numbers + 1)
    if shape.rank is None:
        raise check.error(ValueError, "boxes", forms, "an unknown rank")
    is_of_boxes = shape.rank > 0 and shape[-1] in (None, numbers)
    if shape.rank == 2 and is_of_boxes:
        indices = of_equal_rows(values, 1, lengths(values, 2)[0], "one_image")
        return flat(values, indices, has_equal_rows=True)
    if has_column:
        rows = values if valid is None else mask_rows(valid, values, -1)
        rows = rows if numbers == 4 else rows[:, :5]
        return FlatBoxes(values[:, 1:], backend.indices_from_column(check.function, rows))
    if shape.rank != 3 or not is_of_boxes:
        raise check.error(ValueError, "boxes", forms, shape.as_list())

    images, each, _ = lengths(values, 3)
    rows = reshape(values, [images * each, numbers])
    # The number of images is static if the features or the boxes have it.
    leading = [map_count or images, each]
    return flat(
        rows,
        of_equal_rows(rows, images, each, "rows"),
        lambda rows: reshape(rows, [*leading, *lengths(rows, 4)[1:]]),
        has_equal_rows=True,
    )
