from typing import Any

import tensorflow as tf

from tf_roi_ops import _masks
from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.valid import mask_rows, to_indices
from tf_roi_ops._core.arguments import Arguments, lengths
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.layer import Shape, options_of, spec
from tf_roi_ops._core.public import Size, TensorLike
from tf_roi_ops._options import BOX_FORMAT, PasteMasksOptions


@register
class CropMasks(BoxLayer):
    """`tf_roi_ops.crop_masks` as a layer. Call it with `masks, boxes, indices`.

    >>> CropMasks(28)(tf.ones([2, 5, 64, 64]), tf.ones([2, 3, 4]), tf.zeros([2, 3], "int32")).shape
    TensorShape([2, 3, 28, 28])
    """

    def __init__(self, output_size: Size, *, box_format: str = BOX_FORMAT, **kwargs: Any) -> None:
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape((None,) * 4, (None, None, 4), (None, None))

    def call(self, masks: TensorLike, boxes: TensorLike, indices: tf.Tensor) -> tf.Tensor:
        valid = self._valid(boxes)
        if valid is not None:
            indices, _ = to_indices(Arguments("crop_masks"), "indices", indices, valid)
        crops = _masks.crop_masks(masks, self._boxes(boxes), indices, **self._options())
        return self._with_mask(crops, valid, axes=2)

    def compute_output_shape(
        self, masks_shape: Shape, boxes_shape: Shape, indices_shape: Shape
    ) -> Any:
        indices = spec(indices_shape, tf.int32)
        return self._output_shape(spec(masks_shape), spec(boxes_shape), indices)


@register
class PasteMasks(BoxLayer):
    """`tf_roi_ops.paste_masks` as a layer. Call it with `masks, boxes`.

    Without an `image_size`, also give the call `image_size=`, or `like=` a batch of images.

    >>> PasteMasks()(tf.ones([2, 3, 28, 28]), tf.ones([2, 3, 4]), like=tf.ones([2, 9, 7, 3])).shape
    TensorShape([2, 3, 9, 7])
    """

    def __init__(
        self,
        image_size: Size | None = None,
        *,
        threshold: float | None = PasteMasksOptions.threshold,
        box_format: str = BOX_FORMAT,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(options_of(locals()), **kwargs)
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
        return self._with_mask(
            _masks.paste_masks(masks, self._boxes(boxes), **options), valid, axes=2
        )

    def compute_output_shape(
        self, masks_shape: Shape, boxes_shape: Shape, like_shape: Shape | None = None
    ) -> Any:
        if like_shape is None and self.image_size is None:
            like_shape = (None,) * 4
        return self._output_shape(spec(masks_shape), spec(boxes_shape), None, spec(like_shape))
