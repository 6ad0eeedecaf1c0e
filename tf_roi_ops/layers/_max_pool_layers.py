from typing import Any

import tensorflow as tf

from tf_roi_ops import _max_pool
from tf_roi_ops._core.arguments import Arguments, lengths
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.layer import OpLayer, Shape, options_of, spec
from tf_roi_ops._core.public import Size, TensorLike
from tf_roi_ops._options import MaxPoolWithMaskOptions

_ANY_MAP = (None,) * 4


@register
class MaxPoolWithMask(OpLayer):
    """`tf_roi_ops.max_pool_with_mask` as a layer. It returns `(values, mask)`.

    >>> MaxPoolWithMask(2, padding="same")(tf.ones([1, 5, 5, 8])).mask.shape
    TensorShape([1, 3, 3, 8])
    """

    def __init__(
        self,
        pool_size: Size,
        strides: Size | None = None,
        *,
        padding: Size | str = MaxPoolWithMaskOptions.padding,
        ceil_mode: bool = MaxPoolWithMaskOptions.ceil_mode,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape(_ANY_MAP)

    def call(self, features: TensorLike) -> _max_pool.ValuesAndMask:
        return _max_pool.max_pool_with_mask(self._features(features), **self._options())

    def compute_output_shape(self, features_shape: Shape) -> Any:
        return self._output_shape(spec(features_shape))


@register
class MaxUnpool(OpLayer):
    """`tf_roi_ops.max_unpool` as a layer.

    Call it with `values, mask, like=before_pooling`, or give the constructor an `output_size`.

    >>> before = tf.ones([1, 5, 5, 8])
    >>> values, mask = MaxPoolWithMask(2, padding="same")(before)
    >>> MaxUnpool()(values, mask, like=before).shape
    TensorShape([1, 5, 5, 8])
    """

    def __init__(
        self, output_size: Size | None = None, *, data_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape(_ANY_MAP, _ANY_MAP, _ANY_MAP if output_size is None else None)

    def call(
        self, values: TensorLike, mask: tf.Tensor | None = None, like: TensorLike | None = None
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
        return _max_pool.max_unpool(self._features(values), mask, **options)

    def compute_output_shape(
        self, values_shape: Any, mask_shape: Shape | None = None, like_shape: Shape | None = None
    ) -> Any:
        if isinstance(values_shape[0], tuple | list | tf.TensorShape):
            values_shape, mask_shape, like_shape = (*values_shape, like_shape)[:3]
        mask = spec(values_shape if mask_shape is None else mask_shape, tf.int32)
        return self._output_shape(spec(values_shape), mask, spec(like_shape))
