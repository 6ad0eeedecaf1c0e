"""Calls the compiled mask ops."""

from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops._core import raw_ops
from tf_roi_ops._ops.masks.options import CropMasksOptions, PasteMasksOptions


def crop_masks(
    masks: tf.Tensor, boxes: tf.Tensor, indices: tf.Tensor, options: CropMasksOptions
) -> tf.Tensor:
    return raw_ops.call("CropMasks", masks, boxes, indices, **options.attributes())


def paste_masks(
    masks: tf.Tensor, boxes: tf.Tensor, size: Sequence[int | tf.Tensor], options: PasteMasksOptions
) -> tf.Tensor:
    # The size travels as the shape of an empty tensor, where shape inference and XLA can see it.
    inputs = masks, boxes, tf.zeros([*size, 0])
    if options.threshold is None:
        return raw_ops.call("PasteMaskValues", *inputs)
    return raw_ops.call("PasteMasks", *inputs, **options.attributes())


raw_ops.no_gradient("CropMasks", "PasteMasks", "PasteMaskValues")
