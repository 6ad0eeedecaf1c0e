"""The Keras layers that crop and paste masks."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.options import AxisAlignedFormat
from tf_roi_ops._boxes.valid import mask_rows, to_indices
from tf_roi_ops._core.arguments import Arguments, lengths
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.layer import Shape, spec
from tf_roi_ops._core.public import DataFormat, Size, TensorLike
from tf_roi_ops._core.shared_help import help_from
from tf_roi_ops._ops.masks.api import crop_masks, paste_masks


@register
@help_from(crop_masks)
class CropMasks(BoxLayer):
    """`tf_roi_ops.crop_masks` as a layer.

    Makes a mask head's targets: for each box, `roi_align` of its object's mask. There is no
    gradient.

    Args:
        output_size: The size of a crop: an int, or `(h, w)`.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Examples:
        >>> masks = tf.ones([2, 5, 64, 64])
        >>> CropMasks(28)(masks, tf.ones([2, 3, 4]), tf.zeros([2, 3], "int32")).shape
        TensorShape([2, 3, 28, 28])
    """

    def __init__(
        self, output_size: Size, *, box_format: AxisAlignedFormat = "xyxy", **kwargs: Any
    ) -> None:
        super().__init__(kwargs, output_size=output_size, box_format=box_format)
        self.compute_output_shape((None,) * 4, (None, None, 4), (None, None))

    def call(self, masks: TensorLike, boxes: TensorLike, indices: tf.Tensor) -> tf.Tensor:
        valid = self._valid(boxes)
        if valid is not None:
            indices = to_indices(Arguments("crop_masks"), "indices", indices, valid)
        crops = crop_masks(masks, boxes, indices, **self._options())
        return self._with_mask(crops, valid, axes=2)

    def compute_output_shape(
        self, masks_shape: Shape, boxes_shape: Shape, indices_shape: Shape
    ) -> Any:
        indices = spec(indices_shape, tf.int32)
        return self._output_shape(spec(masks_shape), spec(boxes_shape), indices)


@register
@help_from(paste_masks)
class PasteMasks(BoxLayer):
    """`tf_roi_ops.paste_masks` as a layer.

    Stretches each mask over its box, in an image of its own. There is no gradient.

    Args:
        image_size: `(H, W)`. It may be given to the constructor or to the call, or taken from
            `like`.
        threshold: The least value of a true pixel, or None for the values themselves. A pixel that
            the mask does not reach is false, so logits work with a threshold of 0.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`.
        data_format: Where `like` has its channels: `"channels_last"` or `"channels_first"`. By
            default it is `keras.config.image_data_format()`.
        **kwargs: For `keras.layers.Layer`, such as `name` and `dtype`.

    Call arguments:
        image_size: `(H, W)`. It may be given to the constructor or to the call, or taken from
            `like`.
        like: A batch of images whose height and width give `image_size`.

    Examples:
        >>> masks = tf.ones([2, 3, 28, 28])
        >>> PasteMasks()(masks, tf.ones([2, 3, 4]), like=tf.ones([2, 9, 7, 3])).shape
        TensorShape([2, 3, 9, 7])
    """

    def __init__(
        self,
        image_size: Size | None = None,
        *,
        threshold: float | None = 0.5,
        box_format: AxisAlignedFormat = "xyxy",
        data_format: DataFormat | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            kwargs,
            image_size=image_size,
            threshold=threshold,
            box_format=box_format,
            data_format=data_format,
        )
        self.compute_output_shape((None,) * 3, (None, 4))

    def call(
        self,
        masks: TensorLike,
        boxes: TensorLike,
        image_size: TensorLike | None = None,
        like: TensorLike | None = None,
    ) -> tf.Tensor:
        check, options = Arguments("paste_masks"), self._options()
        first = 2 if check.channels_first(options.pop("data_format")) else 1
        if like is not None:
            like = check.rank_four("like", check.tensor("like", like))
            image_size = lengths(like, 4)[first : first + 2]
        if image_size is not None:
            options["image_size"] = image_size
        if options["image_size"] is None:
            raise ValueError(f"{self.name}: give image_size, or call it with like=images.")
        valid = self._valid(boxes)
        if valid is not None:
            boxes = mask_rows(valid, boxes, 0)
        return self._with_mask(paste_masks(masks, boxes, **options), valid, axes=2)

    def compute_output_shape(
        self, masks_shape: Shape, boxes_shape: Shape, like_shape: Shape | None = None
    ) -> Any:
        if like_shape is None and self.image_size is None:
            like_shape = (None,) * 4
        return self._output_shape(spec(masks_shape), spec(boxes_shape), None, spec(like_shape))
