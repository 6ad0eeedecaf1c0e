from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import tensorflow as tf

from tf_roi_ops import _regions
from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._core.keras_glue import mask_of, register
from tf_roi_ops._core.layer import Shape, options_of, spec
from tf_roi_ops._core.public import Size, TensorLike
from tf_roi_ops._options import (
    BOX_FORMAT,
    MultilevelRoiAlignOptions,
    PsRoiAlignOptions,
    PsRoiPoolOptions,
    RoiAlignOptions,
    RoiPoolOptions,
)


class _RegionLayer(BoxLayer):
    _function: ClassVar[Callable[..., Any]]

    def __init__(self, options: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(options, **kwargs)
        self.compute_output_shape(self._any_features(), (None, None, self._numbers))

    def _any_features(self) -> Any:
        return (None,) * 4

    def _specs(self, features_shape: Any) -> Any:
        return spec(features_shape)

    def call(
        self,
        features: TensorLike,
        boxes: TensorLike,
        batch_indices: tf.Tensor | None = None,
        boxes_per_image: TensorLike | None = None,
        valid: TensorLike | None = None,
    ) -> Any:
        valid = self._valid(boxes, valid)
        results = self._function(
            self._features(features),
            self._boxes(boxes),
            batch_indices=batch_indices,
            boxes_per_image=boxes_per_image,
            valid=valid,
            **self._options(),
        )
        if mask_of(boxes) is not None:
            for result in tf.nest.flatten(results):
                self._with_mask(result, tf.reshape(valid, [-1]) if self.flatten else valid, axes=3)
        return results

    def compute_output_shape(self, features_shape: Any, boxes_shape: Shape) -> Any:
        # The shape is the same however the images of [R, 4] boxes are given.
        flat = tuple(boxes_shape)[1:] == (self._numbers,)
        batch_indices = spec([None], tf.int32) if flat else None
        return self._output_shape(self._specs(features_shape), spec(boxes_shape), batch_indices)


@register
class RoIAlign(_RegionLayer):
    """`tf_roi_ops.roi_align` as a layer.

    Call it with `features, boxes`, and for `[R, 4]` boxes `batch_indices=` or `boxes_per_image=`.
    `valid=`, or a Keras mask on the boxes, marks padding.

    >>> RoIAlign(7, spatial_scale=1 / 16)(tf.ones([2, 32, 32, 8]), tf.ones([2, 3, 4])).shape
    TensorShape([2, 3, 7, 7, 8])
    """

    _function = staticmethod(_regions.roi_align)

    def __init__(
        self,
        output_size: Size,
        *,
        spatial_scale: float = RoiAlignOptions.spatial_scale,
        sampling_ratio: int = RoiAlignOptions.sampling_ratio,
        aligned: bool = RoiAlignOptions.aligned,
        mode: str = RoiAlignOptions.mode,
        flatten: bool = False,
        box_format: str = BOX_FORMAT,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)


@register
class MultiLevelRoIAlign(_RegionLayer):
    """`tf_roi_ops.multilevel_roi_align` as a layer. Call it like `RoIAlign`, with a list of maps.

    >>> pyramid = [tf.ones([2, 32, 32, 8]), tf.ones([2, 16, 16, 8])]
    >>> MultiLevelRoIAlign(7, strides=[8, 16])(pyramid, tf.ones([2, 3, 4])).shape
    TensorShape([2, 3, 7, 7, 8])
    """

    _function = staticmethod(_regions.multilevel_roi_align)

    def __init__(
        self,
        output_size: Size,
        *,
        strides: Sequence[float],
        canonical_size: float = MultilevelRoiAlignOptions.canonical_size,
        canonical_stride: float = MultilevelRoiAlignOptions.canonical_stride,
        sampling_ratio: int = MultilevelRoiAlignOptions.sampling_ratio,
        aligned: bool = MultilevelRoiAlignOptions.aligned,
        flatten: bool = False,
        box_format: str = BOX_FORMAT,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)

    def _any_features(self) -> Any:
        levels = len(self.strides) if isinstance(self.strides, tuple) else 1
        return [(None,) * 4] * max(levels, 1)

    def _specs(self, features_shape: Any) -> Any:
        return [spec(shape) for shape in features_shape]

    def _tensors_in(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        is_nested = isinstance(inputs[0], Sequence)
        return tuple(inputs) if is_nested else (list(inputs[:-1]), inputs[-1])

    def _features(self, features: TensorLike) -> Any:
        return tf.nest.map_structure(super()._features, features)


@register
class RoIPool(_RegionLayer):
    """`tf_roi_ops.roi_pool` as a layer. Call it like `RoIAlign`.

    >>> RoIPool(7, spatial_scale=1 / 16)(tf.ones([2, 32, 32, 8]), tf.ones([2, 3, 4])).shape
    TensorShape([2, 3, 7, 7, 8])
    """

    _function = staticmethod(_regions.roi_pool)

    def __init__(
        self,
        output_size: Size,
        *,
        spatial_scale: float = RoiPoolOptions.spatial_scale,
        return_argmax: bool = RoiPoolOptions.return_argmax,
        flatten: bool = False,
        box_format: str = BOX_FORMAT,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)


@register
class PSRoIPool(_RegionLayer):
    """`tf_roi_ops.ps_roi_pool` as a layer. Call it like `RoIAlign`.

    >>> PSRoIPool(3)(tf.ones([2, 32, 32, 5 * 3 * 3]), tf.ones([2, 4, 4])).shape
    TensorShape([2, 4, 3, 3, 5])
    """

    _function = staticmethod(_regions.ps_roi_pool)

    def __init__(
        self,
        output_size: Size,
        *,
        group_size: Size | None = None,
        spatial_scale: float = PsRoiPoolOptions.spatial_scale,
        mode: str = PsRoiPoolOptions.mode,
        convention: str = PsRoiPoolOptions.convention,
        flatten: bool = False,
        box_format: str = BOX_FORMAT,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)


@register
class PSRoIAlign(_RegionLayer):
    """`tf_roi_ops.ps_roi_align` as a layer. Call it like `RoIAlign`.

    >>> PSRoIAlign(3)(tf.ones([2, 32, 32, 5 * 3 * 3]), tf.ones([2, 4, 4])).shape
    TensorShape([2, 4, 3, 3, 5])
    """

    _function = staticmethod(_regions.ps_roi_align)

    def __init__(
        self,
        output_size: Size,
        *,
        group_size: Size | None = None,
        spatial_scale: float = PsRoiAlignOptions.spatial_scale,
        sampling_ratio: int = PsRoiAlignOptions.sampling_ratio,
        aligned: bool = PsRoiAlignOptions.aligned,
        mode: str = PsRoiAlignOptions.mode,
        flatten: bool = False,
        box_format: str = BOX_FORMAT,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
