"""One call of every function, layer and loss. A new op joins every context with a line here."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

import tf_roi_ops as ops
from tests.support.rotated import CW
from tf_roi_ops import layers, losses

_rng = np.random.default_rng(0)


def _uniform(low, high, *shape):
    return np.float32(_rng.uniform(low, high, shape))


def _boxes():
    near = _uniform(0, 3, 2, 32, 2)
    return np.concatenate([near, near + _uniform(1, 5, 2, 32, 2)], -1)


# Each input has a batch of two images. Its size is a multiple of 256 bytes, as XLA fuses a slice
# into one of our calls only then. Those of the second table have a row for each of 32 boxes.
OF_IMAGES = {
    "features": _uniform(-1, 1, 2, 8, 8, 4),
    "pyramid": [_uniform(-1, 1, 2, side, side, 4) for side in (8, 4)],
    "offsets": _uniform(-1, 1, 2, 8, 8, 8),
    "modulation": _uniform(0, 2, 2, 8, 8, 4),
    "cells": np.int32(_rng.integers(-1, 256, (2, 8, 8, 4))),
    "planes": _uniform(0, 1, 2, 4, 8, 8),
}
OF_BOXES = {
    "boxes": _boxes(),
    "targets": _boxes(),
    "rotated": np.concatenate([_boxes(), _uniform(-90, 90, 2, 32, 1)], -1),
    "corners": _uniform(0, 9, 2, 32, 4, 2),
    "scores": _uniform(0, 1, 2, 32),
    "table": _uniform(0, 1, 2, 32, 3),
    "indices": np.int32(_rng.integers(-2, 4, (2, 32))),
    "masks": _uniform(0, 1, 2, 32, 3, 3),
    "grid": _uniform(-1, 1, 2, 32, 2),
    "points": _uniform(0, 1, 2, 32, 2, 2, 1, 2),
    "weights": _uniform(0, 1, 2, 32, 2, 2, 1),
}
KERNEL = _uniform(-1, 1, 2, 2, 4, 3)


class Call(NamedTuple):
    name: str
    make: Callable  # Gives the function, or a new layer.
    input_names: list
    is_layer: bool = False
    has_layer: bool = False

    def __str__(self):
        return self.name

    def inputs(self):
        arrays = [(OF_IMAGES | OF_BOXES)[name] for name in self.input_names]
        return tf.nest.map_structure(tf.constant, arrays)


def line(function, layer, inputs, /, **options):
    """The calls of a function and of its layer, with the same options. Either may be None."""
    names = inputs.split()
    calls = []
    if function:
        name = function.__name__.lstrip("_")
        calls.append(Call(name, lambda: partial(function, **options), names, has_layer=bool(layer)))
    if layer:
        calls.append(
            Call(layer.__name__.lstrip("_"), partial(layer, **options), names, is_layer=True)
        )
    return calls


def _deform_conv2d(features, offsets, mask):
    kernel = KERNEL * (1 + tf.reduce_sum(mask) / 999)  # So that it has a gradient too.
    return ops.deform_conv2d(features, offsets, kernel, mask=mask, padding="same")


def _DeformConv2D(**options):
    """With the same weights each time, and offsets that are not 0."""
    layer, rng = layers.DeformConv2D(**options), np.random.default_rng(0)
    layer.build((None, None, None, 4))
    layer.set_weights([rng.uniform(-0.5, 0.5, weight.shape) for weight in layer.weights])
    return layer


def _around_anchors(match, boxes, scores, targets, indices):
    """The anchors lie along a line. They are no input, as they have no axis of images."""
    along = tf.cumsum(tf.reduce_sum(tf.cast(indices[:1], tf.float32) * 0, 0) + 0.2)
    return match(boxes, scores, tf.stack([along, along], 1), targets, tf.minimum(indices, 2))


def _match_task_aligned(boxes, scores, targets, indices):
    return _around_anchors(ops.match_task_aligned, boxes, scores, targets, indices)


@keras.saving.register_keras_serializable(package="tests")
class _MatchTaskAligned(keras.Layer):
    def __init__(self, name="aligned", **kwargs):
        super().__init__(name=name, **kwargs | {"autocast": False})
        self.match = layers.MatchTaskAligned(top_k=3)

    def call(self, boxes, scores, targets, indices):
        return _around_anchors(self.match, boxes, scores, targets, indices)


def _IoULoss(targets, boxes, weights):
    replicas = tf.distribute.get_strategy().num_replicas_in_sync  # Keras divides by it.
    return losses.IoULoss("ciou")(targets, boxes, weights) * replicas


ONE_SAMPLE = {"output_size": 2, "sampling_ratio": 1}
PYRAMID = {"strides": [1, 2], "canonical_size": 3, "canonical_stride": 2, **ONE_SAMPLE}
YXYX = {"max_output_size": 5, "box_format": "yxyx"}
CALLS = [
    *line(ops.roi_align, layers.RoIAlign, "features boxes", output_size=2),
    *line(ops.multilevel_roi_align, layers.MultiLevelRoIAlign, "pyramid boxes", **PYRAMID),
    *line(ops.roi_pool, layers.RoIPool, "features boxes", output_size=2),
    *line(ops.ps_roi_pool, layers.PSRoIPool, "features boxes", output_size=2),
    *line(ops.ps_roi_align, layers.PSRoIAlign, "features boxes", mode="max", **ONE_SAMPLE),
    *line(ops.grid_sample, layers.GridSample, "features grid"),
    *line(ops.deformable_attention, layers.DeformableAttention, "pyramid points weights"),
    *line(_deform_conv2d, None, "features offsets modulation"),
    *line(None, _DeformConv2D, "features", filters=3, kernel_size=2),
    *line(ops.box_iou, layers.BoxIoU, "boxes targets", mode="giou"),
    *line(_IoULoss, None, "targets boxes scores"),
    *line(ops.match_boxes, layers.MatchBoxes, "boxes targets", keep_best=True),
    *line(_match_task_aligned, None, "boxes table targets indices"),
    *line(None, _MatchTaskAligned, "boxes table targets indices"),
    *line(ops.sample_matches, None, "indices", count=6, seed=[1, 2]),
    *line(ops.linear_assignment, layers.LinearAssignment, "table", max_cost=0.5),
    *line(ops.rotated_to_corners, None, "rotated", **CW),
    *line(ops.corners_to_rotated, None, "corners", **CW),
    *line(ops.nms, layers.NMS, "boxes scores", max_output_size=5),
    *line(ops.multiclass_nms, layers.MultiClassNMS, "boxes table", **YXYX),
    *line(ops.crop_masks, layers.CropMasks, "planes boxes indices", output_size=2),
    *line(ops.paste_masks, layers.PasteMasks, "masks boxes", image_size=6, threshold=None),
    *line(ops.take, layers.Take, "boxes indices"),
    *line(ops.max_pool_with_mask, layers.MaxPoolWithMask, "features", pool_size=2),
    *line(ops.max_unpool, layers.MaxUnpool, "features cells", output_size=16),
]
