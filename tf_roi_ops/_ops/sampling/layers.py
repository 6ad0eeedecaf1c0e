"""The Keras layers of grid sampling and deformable attention. See also deform_conv.py."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import tensorflow as tf

from tf_roi_ops._core.arguments import Arguments
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.layer import OpLayer, Shape, spec
from tf_roi_ops._core.public import DataFormat, TensorLike
from tf_roi_ops._core.shared_help import help_from
from tf_roi_ops._ops.sampling.api import deformable_attention, grid_sample
from tf_roi_ops._ops.sampling.options import DeformableAttentionOptions


@register
@help_from(grid_sample)
class GridSample(OpLayer):
    """`tf_roi_ops.grid_sample` as a layer.

    Reads a feature map at each point of a grid, as PyTorch and ONNX do. It is
    differentiable in `features` and `grid`. A NaN point gives NaN and no gradient.

    Args:
        mode: `"bilinear"`; `"nearest"`, which rounds halves to even and gives the grid a gradient
            of 0; or `"bicubic"`, which is Keys's kernel with a = -0.75.
        align_corners: If True, -1 and 1 are the centres of the corner pixels instead.
        padding: What lies outside the map: `"zeros"`, with `"border"` the nearest pixel, or with
            `"reflection"` the map mirrored about -1 and 1.
        data_format: With `"channels_first"`, maps are `[N, C, H, W]` and the result is `[N, C,
            ...]`. By default it is `keras.config.image_data_format()`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Examples:
        >>> GridSample()(tf.ones([2, 8, 8, 3]), tf.zeros([2, 5, 4, 2])).shape
        TensorShape([2, 5, 4, 3])
    """

    def __init__(
        self,
        *,
        mode: Literal["bilinear", "nearest", "bicubic"] = "bilinear",
        align_corners: bool = False,
        padding: Literal["zeros", "border", "reflection"] = "zeros",
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs, mode=mode, align_corners=align_corners, padding=padding, data_format=data_format
        )
        self.compute_output_shape((None,) * 4, (None, None, 2))

    def call(self, features: TensorLike, grid: TensorLike) -> tf.Tensor:
        return grid_sample(self._features(features), grid, **self._options())

    def compute_output_shape(self, features_shape: Shape, grid_shape: Shape) -> Any:
        return self._output_shape(spec(features_shape), spec(grid_shape))


@register
@help_from(deformable_attention)
class DeformableAttention(OpLayer):
    """`tf_roi_ops.deformable_attention` as a layer.

    For each query and head, a weighted sum of bilinear reads from a feature pyramid. This is the
    core of multi-scale deformable attention, without its projections. The samples are never stored.
    It is differentiable in all three tensors. The layer has no weights: the projections before and
    after it are `Dense` layers of yours.

    Args:
        points_per_level: L counts, for levels with different numbers of points. The level and point
            axes of `points` and `weights` are then flattened into one.
        data_format: With `"channels_first"`, maps are `[N, heads * D, H, W]`. By default it is
            `keras.config.image_data_format()`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Examples:
        >>> maps = [tf.ones([2, 8, 8, 32]), tf.ones([2, 4, 4, 32])]
        >>> DeformableAttention()(maps, tf.ones([2, 9, 8, 2, 4, 2]), tf.ones([2, 9, 8, 2, 4])).shape
        TensorShape([2, 9, 32])
    """

    def __init__(
        self,
        *,
        points_per_level: Sequence[int] | None = None,
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(kwargs, points_per_level=points_per_level, data_format=data_format)
        levels = DeformableAttentionOptions(points_per_level=self.points_per_level).points_per_level
        weights = (None,) * (4 if levels else 5)
        self.compute_output_shape([(None,) * 4] * (len(levels) or 1), (*weights, 2), weights)

    def _tensors_in(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        *maps, points, weights = inputs
        return maps[0] if isinstance(maps[0], Sequence | Mapping) else maps, points, weights

    def call(
        self,
        features: Sequence[TensorLike] | Mapping[str, TensorLike],
        points: TensorLike,
        weights: TensorLike,
    ) -> tf.Tensor:
        levels = Arguments("deformable_attention").levels(features)
        maps = [self._features(x) for x in levels.values()]
        return deformable_attention(maps, points, weights, **self._options())

    def compute_output_shape(
        self, features_shape: Sequence[Shape], points_shape: Shape, weights_shape: Shape
    ) -> Any:
        maps = list(map(spec, Arguments("deformable_attention").levels(features_shape).values()))
        return self._output_shape(maps, spec(points_shape), spec(weights_shape))
