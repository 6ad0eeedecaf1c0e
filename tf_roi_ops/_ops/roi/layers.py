"""The Keras layers that pool boxes from feature maps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import keras
import tensorflow as tf

from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.options import AxisAlignedFormat, BoxFormat
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.keras_internals import mask_of
from tf_roi_ops._core.layer import Shape, spec
from tf_roi_ops._core.public import DataFormat, Size, TensorLike
from tf_roi_ops._core.shared_help import help_from
from tf_roi_ops._ops.roi.api import (
    multilevel_roi_align,
    ps_roi_align,
    ps_roi_pool,
    roi_align,
    roi_pool,
)
from tf_roi_ops._ops.roi.options import Convention


class _RoiLayer(BoxLayer):
    _function: ClassVar[Callable[..., Any]]

    def __init__(self, kwargs: dict[str, Any], /, **options: Any) -> None:
        super().__init__(kwargs, **options)
        self.compute_output_shape(self._any_features(), (None, None, self._numbers))

    def _any_features(self) -> Any:
        return (None,) * 4

    def _specs(self, features_shape: Any) -> Any:
        return spec(features_shape)

    def call(
        self,
        features: TensorLike,
        boxes: TensorLike | tf.RaggedTensor,
        batch_indices: tf.Tensor | None = None,
        boxes_per_image: TensorLike | None = None,
        valid: TensorLike | None = None,
    ) -> Any:
        valid = self._valid(boxes, valid)
        results = self._function(
            self._features(features),
            boxes,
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
@help_from(roi_align)
class RoIAlign(_RoiLayer):
    """`tf_roi_ops.roi_align` as a layer.

    Pools each box into a fixed grid of bins, from bilinear samples (RoIAlign). It is differentiable
    in `features`, and in `avg` mode in `boxes`, to any order.

    Args:
        output_size: The number of bins that each box is cut into: an int, or `(h, w)`.
        spatial_scale: Map pixels for each image pixel: 1 / 16 for a backbone with a stride of 16.
        sampling_ratio: Bilinear samples along each side of a bin, or 0 for about one for each map
            pixel.
        aligned: If True (the default, as in detectron2), shift boxes by half a feature pixel so
            that they line up with the image. Pass False for weights from torchvision, whose default
            that is.
        mode: Whether a bin gives the mean (`"avg"`) or the maximum (`"max"`) of its samples.
        flatten: If True, the result has one leading axis, R, for every form of `boxes`.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`. In a relative format, `(0, 0, 1, 1)` is the whole map.
            A rotated format, such as `"rotated_degrees_cw"`, takes `(cx, cy, w, h, angle)` and
            gives the boxes no gradient.
        data_format: With `"channels_first"`, maps are `[N, C, H, W]` and the result is `[..., C, h,
            w]`. By default it is `keras.config.image_data_format()`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        valid: Bools with the leading shape of `boxes`. False marks padding, which gives zeros. So
            does a Keras mask on the boxes.

    Examples:
        >>> RoIAlign(7, spatial_scale=1 / 16)(tf.ones([2, 32, 32, 8]), tf.ones([2, 3, 4])).shape
        TensorShape([2, 3, 7, 7, 8])
    """

    _function = staticmethod(roi_align)

    def __init__(
        self,
        output_size: Size,
        *,
        spatial_scale: float = 1.0,
        sampling_ratio: int = 0,
        aligned: bool = True,
        mode: Literal["avg", "max"] = "avg",
        flatten: bool = False,
        box_format: BoxFormat = "xyxy",
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            output_size=output_size,
            spatial_scale=spatial_scale,
            sampling_ratio=sampling_ratio,
            aligned=aligned,
            mode=mode,
            flatten=flatten,
            box_format=box_format,
            data_format=data_format,
        )


@register
@help_from(multilevel_roi_align)
class MultiLevelRoIAlign(_RoiLayer):
    """`tf_roi_ops.multilevel_roi_align` as a layer.

    `roi_align` on a feature pyramid, each box from the level that suits its size (FPN). A box reads
    the largest stride that is at most `canonical_stride * sqrt(area) / canonical_size`, or else the
    smallest. Results are in the order of the boxes. It is differentiable in every level, with zeros
    for one that no box reads, and in `boxes`, with their levels held fixed.

    Args:
        output_size: The number of bins that each box is cut into: an int, or `(h, w)`.
        strides: Image pixels for each map pixel. There is one for each map, and they rise. They
            must fit the sizes of the maps.
        canonical_size: The side of the smallest square box that reads `canonical_stride`.
        canonical_stride: The stride of the level that a box of `canonical_size` reads.
        sampling_ratio: Bilinear samples along each side of a bin, or 0 for about one for each map
            pixel.
        aligned: If True (the default, as in detectron2), shift boxes by half a feature pixel so
            that they line up with the image. Pass False for weights from torchvision, whose default
            that is.
        flatten: If True, the result has one leading axis, R, for every form of `boxes`.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`. In a relative format, `(0, 0, 1, 1)` is the whole map.
            A rotated format, such as `"rotated_degrees_cw"`, takes `(cx, cy, w, h, angle)` and
            gives the boxes no gradient.
        data_format: With `"channels_first"`, maps are `[N, C, H, W]` and the result is `[..., C, h,
            w]`. By default it is `keras.config.image_data_format()`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        valid: Bools with the leading shape of `boxes`. False marks padding, which gives zeros. So
            does a Keras mask on the boxes.

    Examples:
        >>> pyramid = [tf.ones([2, 32, 32, 8]), tf.ones([2, 16, 16, 8])]
        >>> MultiLevelRoIAlign(7, strides=[8, 16])(pyramid, tf.ones([2, 3, 4])).shape
        TensorShape([2, 3, 7, 7, 8])
    """

    _function = staticmethod(multilevel_roi_align)

    def __init__(
        self,
        output_size: Size,
        *,
        strides: Sequence[float],
        canonical_size: float = 224,
        canonical_stride: float = 16,
        sampling_ratio: int = 0,
        aligned: bool = True,
        flatten: bool = False,
        box_format: BoxFormat = "xyxy",
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            output_size=output_size,
            strides=strides,
            canonical_size=canonical_size,
            canonical_stride=canonical_stride,
            sampling_ratio=sampling_ratio,
            aligned=aligned,
            flatten=flatten,
            box_format=box_format,
            data_format=data_format,
        )

    def _any_features(self) -> Any:
        levels = len(self.strides) if isinstance(self.strides, tuple) else 1
        return [(None,) * 4] * max(levels, 1)

    def _specs(self, features_shape: Any) -> Any:
        if isinstance(features_shape, Mapping):
            return {name: spec(shape) for name, shape in features_shape.items()}
        return [spec(shape) for shape in features_shape]

    def compute_output_spec(self, features: Any, *args: Any, **kwargs: Any) -> Any:
        """Hides the maps' sizes, so that a stored model opens even if they contradict `strides`."""
        sides = (2, 3) if self.data_format == "channels_first" else (1, 2)

        def of_any_size(x: Any) -> keras.KerasTensor:
            shape = [None if axis in sides else length for axis, length in enumerate(x.shape)]
            return keras.KerasTensor(shape, x.dtype)

        maps = tf.nest.map_structure(of_any_size, features)
        return super().compute_output_spec(maps, *args, **kwargs)

    def _tensors_in(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        is_nested = isinstance(inputs[0], Sequence | Mapping)
        return tuple(inputs) if is_nested else (list(inputs[:-1]), inputs[-1])

    def _features(self, features: TensorLike) -> Any:
        return tf.nest.map_structure(super()._features, features)


@register
@help_from(roi_pool)
class RoIPool(_RoiLayer):
    """`tf_roi_ops.roi_pool` as a layer.

    Cuts each box into a fixed grid of bins of whole pixels, and takes their maxima (RoIPool). The
    box is rounded to map pixels and includes its end pixel. Ties go to the first cell in row-major
    order, NaN never wins, and an empty bin gives 0. The gradient goes to the winning cells, and
    `boxes` has none.

    Args:
        output_size: The number of bins that each box is cut into: an int, or `(h, w)`.
        spatial_scale: Map pixels for each image pixel: 1 / 16 for a backbone with a stride of 16.
        return_argmax: If True, also return where each maximum was.
        flatten: If True, the result has one leading axis, R, for every form of `boxes`.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`. In a relative format, `(0, 0, 1, 1)` is the whole map.
        data_format: With `"channels_first"`, maps are `[N, C, H, W]` and the result is `[..., C, h,
            w]`. By default it is `keras.config.image_data_format()`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        valid: Bools with the leading shape of `boxes`. False marks padding, which gives zeros. So
            does a Keras mask on the boxes.

    Examples:
        >>> RoIPool(7, spatial_scale=1 / 16)(tf.ones([2, 32, 32, 8]), tf.ones([2, 3, 4])).shape
        TensorShape([2, 3, 7, 7, 8])
    """

    _function = staticmethod(roi_pool)

    def __init__(
        self,
        output_size: Size,
        *,
        spatial_scale: float = 1.0,
        return_argmax: bool = False,
        flatten: bool = False,
        box_format: AxisAlignedFormat = "xyxy",
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            output_size=output_size,
            spatial_scale=spatial_scale,
            return_argmax=return_argmax,
            flatten=flatten,
            box_format=box_format,
            data_format=data_format,
        )


@register
@help_from(ps_roi_pool)
class PSRoIPool(_RoiLayer):
    """`tf_roi_ops.ps_roi_pool` as a layer.

    Position-sensitive pooling of whole pixels, in which each bin reads its own channels. Output
    `(i, j, c)` reads channel `(c * Gh + i * Gh // h) * Gw + j * Gw // w`. It is differentiable in
    `features`, and `boxes` has no gradient.

    Args:
        output_size: The number of bins that each box is cut into: an int, or `(h, w)`.
        group_size: `(Gh, Gw)`, the grid of channel groups. By default it is `output_size`. C must
            be a multiple of `Gh * Gw`.
        spatial_scale: Map pixels for each image pixel: 1 / 16 for a backbone with a stride of 16.
        mode: Whether a bin gives the mean (`"avg"`) or the maximum (`"max"`) of its cells.
        convention: The library whose rounding of boxes to follow. Choose the one that your weights
            were trained with.
        flatten: If True, the result has one leading axis, R, for every form of `boxes`.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`. In a relative format, `(0, 0, 1, 1)` is the whole map.
        data_format: With `"channels_first"`, maps are `[N, C, H, W]` and the result is `[..., C, h,
            w]`. By default it is `keras.config.image_data_format()`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        valid: Bools with the leading shape of `boxes`. False marks padding, which gives zeros. So
            does a Keras mask on the boxes.

    Examples:
        >>> PSRoIPool(3)(tf.ones([2, 32, 32, 5 * 3 * 3]), tf.ones([2, 4, 4])).shape
        TensorShape([2, 4, 3, 3, 5])
    """

    _function = staticmethod(ps_roi_pool)

    def __init__(
        self,
        output_size: Size,
        *,
        group_size: Size | None = None,
        spatial_scale: float = 1.0,
        mode: Literal["avg", "max"] = "avg",
        convention: Convention = "chainercv",
        flatten: bool = False,
        box_format: AxisAlignedFormat = "xyxy",
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            output_size=output_size,
            group_size=group_size,
            spatial_scale=spatial_scale,
            mode=mode,
            convention=convention,
            flatten=flatten,
            box_format=box_format,
            data_format=data_format,
        )


@register
@help_from(ps_roi_align)
class PSRoIAlign(_RoiLayer):
    """`tf_roi_ops.ps_roi_align` as a layer.

    Position-sensitive pooling from bilinear samples, in which each bin reads its own channels.
    Samples lie as in `roi_align`. Output `(i, j, c)` reads channel `(c * Gh + i * Gh // h) * Gw + j
    * Gw // w`. It is differentiable in `features`, and `boxes` has no gradient.

    Args:
        output_size: The number of bins that each box is cut into: an int, or `(h, w)`.
        group_size: `(Gh, Gw)`, the grid of channel groups. By default it is `output_size`. C must
            be a multiple of `Gh * Gw`.
        spatial_scale: Map pixels for each image pixel: 1 / 16 for a backbone with a stride of 16.
        sampling_ratio: Bilinear samples along each side of a bin, or 0 for about one for each map
            pixel.
        aligned: If True (the default, as in detectron2), shift boxes by half a feature pixel so
            that they line up with the image. Pass False for weights from torchvision, whose default
            that is.
        mode: Whether a bin gives the mean (`"avg"`) or the maximum (`"max"`) of its samples.
        flatten: If True, the result has one leading axis, R, for every form of `boxes`.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`. In a relative format, `(0, 0, 1, 1)` is the whole map.
        data_format: With `"channels_first"`, maps are `[N, C, H, W]` and the result is `[..., C, h,
            w]`. By default it is `keras.config.image_data_format()`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        valid: Bools with the leading shape of `boxes`. False marks padding, which gives zeros. So
            does a Keras mask on the boxes.

    Examples:
        >>> PSRoIAlign(3)(tf.ones([2, 32, 32, 5 * 3 * 3]), tf.ones([2, 4, 4])).shape
        TensorShape([2, 4, 3, 3, 5])
    """

    _function = staticmethod(ps_roi_align)

    def __init__(
        self,
        output_size: Size,
        *,
        group_size: Size | None = None,
        spatial_scale: float = 1.0,
        sampling_ratio: int = 0,
        aligned: bool = True,
        mode: Literal["avg", "max"] = "avg",
        flatten: bool = False,
        box_format: AxisAlignedFormat = "xyxy",
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            output_size=output_size,
            group_size=group_size,
            spatial_scale=spatial_scale,
            sampling_ratio=sampling_ratio,
            aligned=aligned,
            mode=mode,
            flatten=flatten,
            box_format=box_format,
            data_format=data_format,
        )
