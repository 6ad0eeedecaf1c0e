from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roi_ops import _points
from tf_roi_ops._core.keras_glue import register, warn_if_half
from tf_roi_ops._core.layer import OpLayer, Shape, options_of, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._options import DeformableAttentionOptions, GridSampleOptions


@register
class GridSample(OpLayer):
    """`tf_roi_ops.grid_sample` as a layer. Call it with `features, grid`.

    >>> GridSample()(tf.ones([2, 8, 8, 3]), tf.zeros([2, 5, 4, 2])).shape
    TensorShape([2, 5, 4, 3])
    """

    def __init__(
        self,
        *,
        align_corners: bool = GridSampleOptions.align_corners,
        padding: str = GridSampleOptions.padding,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape((None,) * 4, (None, None, 2))

    def call(self, features: TensorLike, grid: TensorLike) -> tf.Tensor:
        warn_if_half(self.name, "points", grid)
        return _points.grid_sample(self._features(features), grid, **self._options())

    def compute_output_shape(self, features_shape: Shape, grid_shape: Shape) -> Any:
        return self._output_shape(spec(features_shape), spec(grid_shape))


@register
class DeformableAttention(OpLayer):
    """`tf_roi_ops.deformable_attention` as a layer. Call it with `features, points, weights`.

    It has no weights: the projections before and after it are `Dense` layers of yours.

    >>> maps = [tf.ones([2, 8, 8, 32]), tf.ones([2, 4, 4, 32])]
    >>> DeformableAttention()(maps, tf.ones([2, 9, 8, 2, 4, 2]), tf.ones([2, 9, 8, 2, 4])).shape
    TensorShape([2, 9, 32])
    """

    def __init__(
        self,
        *,
        points_per_level: Sequence[int] | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
        levels = DeformableAttentionOptions(points_per_level=self.points_per_level).points_per_level
        weights = (None,) * (4 if levels else 5)
        self.compute_output_shape([(None,) * 4] * (len(levels) or 1), (*weights, 2), weights)

    def _tensors_in(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        *maps, points, weights = inputs
        return maps[0] if isinstance(maps[0], Sequence) else maps, points, weights

    def call(
        self, features: Sequence[TensorLike], points: TensorLike, weights: TensorLike
    ) -> tf.Tensor:
        warn_if_half(self.name, "points", points)
        maps = [self._features(x) for x in features] if isinstance(features, Sequence) else features
        return _points.deformable_attention(maps, points, weights, **self._options())

    def compute_output_shape(
        self, features_shape: Sequence[Shape], points_shape: Shape, weights_shape: Shape
    ) -> Any:
        maps = [spec(shape) for shape in features_shape]
        return self._output_shape(maps, spec(points_shape), spec(weights_shape))
