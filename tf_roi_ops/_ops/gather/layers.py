"""The Keras layer that gathers rows."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.valid import mask_rows, to_indices, with_rank
from tf_roi_ops._core.arguments import Arguments
from tf_roi_ops._core.keras_glue import mask_of, register
from tf_roi_ops._core.layer import Shape, options_of, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._ops.gather.api import take


@register
class Take(BoxLayer):
    """`tf_roi_ops.take` as a layer.

    Gathers rows, where a negative index, as from `nms` or `match_boxes`, gives `fill`. This is
    `tf.gather` for padded batches. It is differentiable in `values`. Rows that a Keras mask on
    either input marks as padding give `fill` too.

    Args:
        fill: A scalar that the type of `values` can hold.
        batch_dims: The number of axes `B...`, by default all but the last of `indices`. With 0, all
            images read one list.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        values: `[B..., M, ...]`, or ragged `[B, (M), ...]`: M rows for each image, of numbers or
            bools.
        indices: `[B..., K...]`, each less than M.

    Call returns:
        `[B..., K..., ...]`, in the type of `values`.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if an index is M or more.

    Examples:
        >>> Take()(tf.ones([2, 9, 4]), tf.constant([[8, -1], [0, 3]])).shape
        TensorShape([2, 2, 4])
    """

    def __init__(self, *, fill: float = 0, batch_dims: int | None = None, **kwargs: Any) -> None:
        super().__init__(options_of(locals()), **kwargs)
        if batch_dims is not None:
            Arguments("take").number("batch_dims", self.batch_dims, whole=True)

    def call(self, values: TensorLike, indices: tf.Tensor) -> tf.Tensor:
        options, of_values, of_indices = self._options(), mask_of(values), mask_of(indices)
        if of_values is None and of_indices is None:
            return take(values, indices, **options)
        if of_indices is not None:
            of_indices = tf.broadcast_to(
                with_rank(of_indices, indices.shape.rank), tf.shape(indices)
            )
        indices = to_indices(Arguments("take"), "indices", indices, of_indices)
        is_real = indices >= 0 if of_indices is None else of_indices
        if of_values is not None:
            is_real &= self._reads_real_row(of_values, values, indices)
            indices = mask_rows(is_real, indices, -1)
        taken = take(values, indices, **options)
        return self._with_mask(taken, is_real, taken.shape.rank - indices.shape.rank)

    def _reads_real_row(self, mask: tf.Tensor, values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
        """Whether each index names a row that is not wholly masked. A negative index gives true."""
        axes = 1 + (max(indices.shape.rank - 1, 0) if self.batch_dims is None else self.batch_dims)
        rows = tf.reduce_any(with_rank(mask, axes), list(range(axes, mask.shape.rank)))
        rows = tf.broadcast_to(rows, tf.shape(values)[:axes])
        return take(rows, indices, fill=True, batch_dims=self.batch_dims)

    def _options_for_shapes(self) -> dict[str, Any]:
        return {"fill": 0}

    def compute_output_shape(self, values_shape: Shape, indices_shape: Shape) -> Any:
        return self._output_shape(spec(values_shape), spec(indices_shape, tf.int32))
