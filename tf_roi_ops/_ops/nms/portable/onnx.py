"""Hard NMS of axis-aligned boxes as ONNX's own `NonMaxSuppression`, for standard files.

The node lists the survivors of each class of each image. Their scores are marked in a dense table,
whose top K are then our padded result.
"""

import math

import numpy as np
import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arithmetic import clip, fusion_barrier
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.onnx_markers import marker
from tf_roi_ops._ops.nms.options import NmsOptions
from tf_roi_ops._ops.nms.portable.decay import Decay, eliminate


def serves(boxes: tf.Tensor, scores: tf.Tensor, decay: Decay, options: NmsOptions) -> bool:
    is_plain = decay.method == "hard" and not options.is_rotated
    return not context.target().has_loops and is_plain and boxes.dtype == scores.dtype == tf.float32


def survivors(boxes: tf.Tensor, scores: tf.Tensor, most: int, decay: Decay) -> tf.Tensor:
    """The `[B, C, N]` scores of `[B, N, 4]` boxes, with -inf for all but `most` of each class."""
    # ONNX compares with `>`, and OpenVINO with `>=`. With the next float above the IoU threshold,
    # both keep a box that is exactly on it. There is no next one for 1, so no box then has an area.
    iou, tiny = decay.iou_threshold, np.finfo(np.float32).tiny
    static = tf.get_static_value(iou)
    if static is None or static >= 1:
        boxes *= tf.cast(iou < 1, boxes.dtype)
    next_float = clip(iou + fusion_barrier(iou * (2.0**-24 + 2.0**-47)), tiny, 1)
    scores = decay.passing(scores)
    limits = tf.constant([most], tf.int64), [next_float], [decay.least_score]
    places = marker("NonMaxSuppression", [boxes, scores, *limits], {}, [None, 3], tf.int64)
    none = tf.fill(tf.shape(scores), -math.inf)
    return tf.tensor_scatter_nd_update(none, places, tf.gather_nd(scores, places))


def of_labelled(
    boxes: tf.Tensor, scores: tf.Tensor, classes: tf.Tensor, most: int, decay: Decay
) -> tf.Tensor:
    """`survivors` for `[B, N]` scores with a class each. The node needs a row for every class."""
    labels = tf.concat([tf.reshape(tf.cast(classes, tf.int32), [-1]), [0]], 0)
    every = tf.reshape(tf.range(tf.reduce_min(labels), tf.reduce_max(labels) + 1), [-1, 1])
    is_own = tf.equal(tf.expand_dims(tf.cast(classes, tf.int32), 1), every)  # [B, C, N]
    by_class = eliminate(~is_own, tf.expand_dims(scores, 1))
    return eliminate(~tf.reduce_any(survivors(boxes, by_class, most, decay) > -math.inf, 1), scores)


def of_each_class(
    boxes: tf.Tensor, scores: tf.Tensor, size: list[Length], most: int, decay: Decay
) -> tf.Tensor:
    """`survivors` for scores of `size`, `[B, N, C]`, with shared boxes or a box for each."""
    images, count, classes = size
    by_class = tf.transpose(tf.reshape(scores, size), [0, 2, 1])
    if boxes.shape.rank == scores.shape.rank:
        left = survivors(tf.reshape(boxes, [images, count, 4]), by_class, most, decay)
    else:  # Each class becomes an image of its own.
        lists = tf.transpose(tf.reshape(boxes, [*size, 4]), [0, 2, 1, 3])
        lists = tf.reshape(lists, [images * classes, count, 4])
        left = survivors(lists, tf.reshape(by_class, [images * classes, 1, count]), most, decay)
    return tf.transpose(tf.reshape(left, [images, classes, count]), [0, 2, 1])


def best_of(scores: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The places and the values of the best of `[B, n]` scores, padded with -1 and -inf."""
    padded = tf.pad(scores, [[0, 0], [0, count]], constant_values=-math.inf)
    best, places = tf.math.top_k(padded, count)  # Of equal scores, the first comes first.
    return tf.where(best > -math.inf, places, -1), best
