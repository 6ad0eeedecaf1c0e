"""From the masks of whole images to those of boxes, and back."""

from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops import _backend
from tf_roi_ops._boxes.formats import is_relative, to_xyxy, whole_image
from tf_roi_ops._boxes.valid import to_indices
from tf_roi_ops._core.arguments import FEATURE_TYPES, Arguments, lengths, options_from, real_type
from tf_roi_ops._core.arithmetic import as_float32
from tf_roi_ops._core.public import Size, TensorLike, no_autograph
from tf_roi_ops._options import BOX_FORMAT, CropMasksOptions, PasteMasksOptions


@no_autograph
def crop_masks(
    masks: TensorLike,
    boxes: TensorLike,
    indices: TensorLike,
    output_size: Size,
    *,
    box_format: str = BOX_FORMAT,
    name: str | None = None,
) -> tf.Tensor:
    """A mask head's targets: for each box, `roi_align` of its object's mask. There is no gradient.

    Args:
        masks: `[N, M, H, W]`, of bool, uint8 or floats. They are read where they are.
        boxes: `[N, K, 4]`, in pixels of the masks.
        indices: `[N, K]`, which of its image's masks each box reads, as from `match_boxes`. A
            negative one gives zeros.
        output_size: An int, or `(h, w)`.
        box_format: One of Keras's names, such as `"yxyx"` or `"center_xywh"`.
        name: A name scope for the ops.

    Returns:
        `[N, K, h, w]`, in float32.

    >>> left_half = [[[[True, True, False, False]]]]
    >>> crop_masks(left_half, [[[1, 0, 3, 1]]], [[0]], (1, 2)).numpy().tolist()
    [[[[1.0, 0.0]]]]
    """
    check = Arguments("crop_masks")
    options = options_from(CropMasksOptions, {}, output_size=output_size)
    with tf.name_scope(name or check.function):
        masks = check.tensor("masks", masks)
        if masks.dtype not in (tf.bool, tf.uint8, *FEATURE_TYPES):
            raise check.error(TypeError, "masks", "be bool, uint8 or floats", masks.dtype.name)
        boxes = to_xyxy(check, "boxes", check.boxes("boxes", boxes, tf.float32), box_format)
        if is_relative(box_format) and masks.shape.is_compatible_with([None] * 4):
            boxes *= whole_image(lengths(masks, 4)[2:], boxes.dtype)
        indices, _ = to_indices(check, "indices", indices)
        return _backend.current().crop_masks(masks, boxes, indices, options)


@no_autograph
def paste_masks(
    masks: TensorLike,
    boxes: TensorLike,
    image_size: Size | tf.Tensor | Sequence[tf.Tensor],
    *,
    threshold: float | None = PasteMasksOptions.threshold,
    box_format: str = BOX_FORMAT,
    name: str | None = None,
) -> tf.Tensor:
    """Stretches each mask over its box, in an image of its own. There is no gradient.

    Args:
        masks: `[..., h, w]`, such as a mask head's probabilities.
        boxes: `[..., 4]`. One without area, such as padding of zeros, gives an empty mask.
        image_size: `(H, W)`, as ints or as a tensor such as `tf.shape(images)[1:3]`.
        threshold: The least value of a true pixel, or None for the values themselves. A pixel that
            the mask does not reach is false, so logits work with a threshold of 0.
        box_format: One of Keras's names, such as `"yxyx"` or `"center_xywh"`.
        name: A name scope for the ops.

    Returns:
        `[..., H, W]`, of bools or of the masks' float type.

    >>> paste_masks(tf.ones([28, 28]), [1, 0, 3, 1], (1, 4)).numpy().tolist()
    [[False, True, True, False]]
    """
    check = Arguments("paste_masks")
    options = options_from(PasteMasksOptions, {}, threshold=threshold)
    with tf.name_scope(name or check.function):
        masks = check.tensor("masks", masks)
        if masks.dtype not in FEATURE_TYPES:
            masks = masks if masks.dtype == tf.bool else check.numbers("masks", masks)
            masks = as_float32(masks)
        size = check.sides("image_size", image_size)
        boxes = to_xyxy(check, "boxes", check.boxes("boxes", boxes, real_type(masks)), box_format)
        if is_relative(box_format):
            boxes *= whole_image(size, boxes.dtype)
        return _backend.current().paste_masks(masks, boxes, size, options)
