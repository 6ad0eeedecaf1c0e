"""The public functions that crop and paste masks."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops._boxes.formats import is_relative, to_xyxy, whole_image
from tf_roi_ops._boxes.options import AxisAlignedFormat
from tf_roi_ops._boxes.valid import to_indices
from tf_roi_ops._core.arguments import FEATURE_TYPES, Arguments, checked, lengths, real_type
from tf_roi_ops._core.arithmetic import as_float32
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.public import Size, TensorLike, public_op
from tf_roi_ops._ops.masks import native, portable
from tf_roi_ops._ops.masks.options import CropMasksOptions, PasteMasksOptions


@public_op
def crop_masks(
    masks: TensorLike,
    boxes: TensorLike,
    indices: TensorLike,
    output_size: Size,
    *,
    box_format: AxisAlignedFormat = "xyxy",
    name: str | None = None,
) -> tf.Tensor:
    """Makes a mask head's targets: for each box, `roi_align` of its object's mask.

    There is no gradient.

    Args:
        masks: `[N, M, H, W]`, M masks for each of N images, of bool, uint8 or floats. They are read
            in place, with no copy.
        boxes: `[N, K, 4]`, K boxes for each image, in pixels of the masks.
        indices: `[N, K]`, which of its image's masks each box reads, as from `match_boxes`. A
            negative index gives zeros.
        output_size: The size of a crop: an int, or `(h, w)`.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[N, K, h, w]`, in float32.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if an index is M or more.

    References:
        He et al., "Mask R-CNN", 2017. https://arxiv.org/abs/1703.06870

    Examples:
        >>> left_half = [[[[True, True, False, False]]]]
        >>> crop_masks(left_half, [[[1, 0, 3, 1]]], [[0]], (1, 2)).numpy().tolist()
        [[[[1.0, 0.0]]]]
    """
    check = Arguments("crop_masks")
    options = checked(CropMasksOptions, output_size=output_size)
    masks = check.tensor("masks", masks)
    if masks.dtype not in (tf.bool, tf.uint8, *FEATURE_TYPES):
        raise check.error(TypeError, "masks", "be bool, uint8 or floats", masks.dtype.name)
    boxes = to_xyxy(check, "boxes", check.boxes("boxes", boxes, tf.float32), box_format)
    if is_relative(box_format) and masks.shape.is_compatible_with([None] * 4):
        boxes *= whole_image(lengths(masks, 4)[2:], boxes.dtype)
    indices = to_indices(check, "indices", indices)
    implementation = native.crop_masks if use_native() else portable.crop_masks
    return implementation(masks, boxes, indices, options)


@public_op
def paste_masks(
    masks: TensorLike,
    boxes: TensorLike,
    image_size: Size | tf.Tensor | Sequence[tf.Tensor],
    *,
    threshold: float | None = 0.5,
    box_format: AxisAlignedFormat = "xyxy",
    name: str | None = None,
) -> tf.Tensor:
    """Stretches each mask over its box, in an image of its own.

    There is no gradient.

    Args:
        masks: `[..., h, w]`, such as a mask head's probabilities.
        boxes: `[..., 4]`, in image pixels. A box without area, such as padding of zeros, gives an
            empty mask.
        image_size: `(H, W)`, as ints or as a tensor such as `tf.shape(images)[1:3]`.
        threshold: The least value of a true pixel, or None for the values themselves. A pixel that
            the mask does not reach is false, so logits work with a threshold of 0.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[..., H, W]`, of bools, or of the masks' float type if there is no threshold.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.

    References:
        He et al., "Mask R-CNN", 2017. https://arxiv.org/abs/1703.06870

    Examples:
        >>> paste_masks(tf.ones([28, 28]), [1, 0, 3, 1], (1, 4)).numpy().tolist()
        [[False, True, True, False]]
    """
    check = Arguments("paste_masks")
    options = checked(PasteMasksOptions, threshold=threshold)
    masks = check.tensor("masks", masks)
    if masks.dtype not in FEATURE_TYPES:
        masks = masks if masks.dtype == tf.bool else check.numbers("masks", masks)
        masks = as_float32(masks)
    size = check.sides("image_size", image_size)
    boxes = to_xyxy(check, "boxes", check.boxes("boxes", boxes, real_type(masks)), box_format)
    if is_relative(box_format):
        boxes *= whole_image(size, boxes.dtype)
    implementation = native.paste_masks if use_native() else portable.paste_masks
    return implementation(masks, boxes, size, options)
