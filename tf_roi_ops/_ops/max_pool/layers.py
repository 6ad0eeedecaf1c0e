"""The Keras layers that pool and unpool."""

from __future__ import annotations

from typing import Any, Literal

import tensorflow as tf

from tf_roi_ops._core.arguments import Arguments, lengths
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.layer import OpLayer, Shape, spec
from tf_roi_ops._core.public import DataFormat, Size, TensorLike
from tf_roi_ops._core.shared_help import help_from
from tf_roi_ops._ops.max_pool.api import ValuesAndMask, max_pool_with_mask, max_unpool

_ANY_MAP = (None,) * 4


@register
@help_from(max_pool_with_mask)
class MaxPoolWithMask(OpLayer):
    """`tf_roi_ops.max_pool_with_mask` as a layer.

    Max pooling that also says where each maximum was. Ties go to the first cell in row-major order,
    and neither NaN nor padding ever wins. The gradient goes to the winning cell alone.

    Args:
        pool_size: The window: an int, or `(height, width)`.
        strides: The step between windows. By default it is `pool_size`.
        padding: Cells on each side, as an int or a pair, or else `"valid"` or `"same"`.
        ceil_mode: If True, keep a last window that hangs over the end, if it starts within the
            input.
        data_format: With `"channels_first"`, the input and both results are `[N, C, H, W]`. By
            default it is `keras.config.image_data_format()`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Examples:
        >>> MaxPoolWithMask(2, padding="same")(tf.ones([1, 5, 5, 8])).mask.shape
        TensorShape([1, 3, 3, 8])
    """

    def __init__(
        self,
        pool_size: Size,
        strides: Size | None = None,
        *,
        padding: Size | Literal["valid", "same"] = 0,
        ceil_mode: bool = False,
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            pool_size=pool_size,
            strides=strides,
            padding=padding,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )
        self.compute_output_shape(_ANY_MAP)

    def call(self, features: TensorLike) -> ValuesAndMask:
        return max_pool_with_mask(self._features(features), **self._options())

    def compute_output_shape(self, features_shape: Shape) -> Any:
        return self._output_shape(spec(features_shape))


@register
@help_from(max_unpool)
class MaxUnpool(OpLayer):
    """`tf_roi_ops.max_unpool` as a layer.

    Undoes max pooling: writes each value where its mask says, in a map of zeros. Of several values
    for one cell, the last in row-major order stays, and only it gets a gradient.

    Args:
        output_size: `(H, W)`, for calls that have no `like`.
        data_format: With `"channels_first"`, the inputs and the result are `[N, C, H, W]`. By
            default it is `keras.config.image_data_format()`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        like: The maps before pooling, whose height and width the result gets.

    Examples:
        >>> before = tf.ones([1, 5, 5, 8])
        >>> values, mask = MaxPoolWithMask(2, padding="same")(before)
        >>> MaxUnpool()(values, mask, like=before).shape
        TensorShape([1, 5, 5, 8])
    """

    def __init__(
        self,
        output_size: Size | None = None,
        *,
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(kwargs, output_size=output_size, data_format=data_format)
        self.compute_output_shape(_ANY_MAP, _ANY_MAP, _ANY_MAP if output_size is None else None)

    def call(
        self, values: Any, mask: tf.Tensor | None = None, like: TensorLike | None = None
    ) -> Any:
        # In a Sequential model the layer before hands on a pair, and Keras fills `mask` with None.
        if all(part is None for part in tf.nest.flatten(mask)):
            if not isinstance(values, tuple | list) or len(values) not in (2, 3):
                raise TypeError("MaxUnpool: call it with `values, mask`, or with a list of them.")
            values, mask, like = (*values, like)[:3]
        if (like is None) == (self.output_size is None):
            raise ValueError(
                "MaxUnpool: give either `like` to the call or `output_size` to the layer."
            )
        options = self._options()
        if like is not None:
            check = Arguments("MaxUnpool")
            shape = lengths(check.rank_four("like", check.tensor("like", like)), 4)
            options["output_size"] = (
                shape[2:] if check.channels_first(self.data_format) else shape[1:3]
            )
        return max_unpool(self._features(values), mask, **options)

    def compute_output_shape(
        self, values_shape: Any, mask_shape: Shape | None = None, like_shape: Shape | None = None
    ) -> Any:
        if isinstance(values_shape[0], tuple | list | tf.TensorShape):
            values_shape, mask_shape, like_shape = (*values_shape, like_shape)[:3]
        mask = spec(values_shape if mask_shape is None else mask_shape, tf.int32)
        return self._output_shape(spec(values_shape), mask, spec(like_shape))
