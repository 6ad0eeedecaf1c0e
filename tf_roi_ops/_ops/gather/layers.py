"""The Keras layer that gathers rows."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.valid import mask_rows, to_indices, with_rank
from tf_roi_ops._core.arguments import Arguments
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.keras_internals import mask_of
from tf_roi_ops._core.layer import Shape, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._core.shared_help import help_from
from tf_roi_ops._ops.gather.api import can_hold, take


@register
@help_from(take)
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

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if an index is M or more.

    Examples:
        >>> Take()(tf.ones([2, 9, 4]), tf.constant([[8, -1], [0, 3]])).shape
        TensorShape([2, 2, 4])
    """

    fill: float
    _is_being_loaded = False

    def __init__(self, *, fill: float = 0, batch_dims: int | None = None, **kwargs: Any) -> None:
        super().__init__(kwargs, fill=fill, batch_dims=batch_dims)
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

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Take:
        layer = super().from_config(config)
        layer._is_being_loaded = True
        return layer

    def compute_output_spec(self, values: Any, *args: Any, **kwargs: Any) -> Any:
        """Migrates a stored fill that 0.2.0 cast to fit. Keras tells the values' type only now."""
        is_migrated = self._is_being_loaded and hasattr(values, "dtype")  # A list has none.
        if is_migrated and not can_hold(tf.as_dtype(values.dtype), self.fill):
            self.fill = tf.cast(self.fill, values.dtype).numpy().item()
        self._is_being_loaded = False
        return super().compute_output_spec(values, *args, **kwargs)

    def compute_output_shape(self, values_shape: Shape, indices_shape: Shape) -> Any:
        return self._output_shape(spec(values_shape), spec(indices_shape, tf.int32))
