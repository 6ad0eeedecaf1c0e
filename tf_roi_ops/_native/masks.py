"""The compiled ops that crop and paste masks."""

from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops._native import raw
from tf_roi_ops._options import CropMasks, PasteMasks, as_attributes


def crop_masks(
    masks: tf.Tensor, boxes: tf.Tensor, indices: tf.Tensor, options: CropMasks
) -> tf.Tensor:
    return raw.call("CropMasks", masks, boxes, indices, **as_attributes(options))


def paste_masks(
    masks: tf.Tensor, boxes: tf.Tensor, size: Sequence[int | tf.Tensor], options: PasteMasks
) -> tf.Tensor:
    inputs = masks, boxes, tf.zeros([*size, 0])
    if options.threshold is None:
        return raw.call("PasteMaskValues", *inputs)
    return raw.call("PasteMasks", *inputs, **as_attributes(options))


raw.no_gradient("CropMasks", "PasteMasks", "PasteMaskValues")
