"""Greedy NMS. Each step keeps the best box of every image, and drops those that it suppresses."""

import math
from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._options import Nms
from tf_roi_ops._portable import context
from tf_roi_ops._portable.arithmetic import constant
from tf_roi_ops._portable.loops import least, loop
from tf_roi_ops._portable.overlap import Overlap, read_boxes
from tf_roi_ops._portable.shapes import Shapes


class Search(NamedTuple):
    scores: tf.Tensor  # -inf for boxes that are out.
    goes_on: tf.Tensor  # [B, 1], whether an image has any left.
    kept: tf.Tensor


def nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: tf.Tensor | None,
    options: Nms,
    thresholds: tuple[tf.Tensor, tf.Tensor] | None,
) -> tuple[tf.Tensor, tf.Tensor]:
    shapes = Shapes(options.function)
    known = boxes.shape.rank is not None
    batch = ["B"] * ((boxes.shape.rank - 1 if known else shapes.rank("scores", scores)) >= 2)
    boxes = shapes.input("boxes", boxes, *batch, "N", "4")
    scores = shapes.input("scores", scores, *batch, "N")
    if classes is not None:
        classes = shapes.input("classes", classes, *batch, "N")
    if thresholds is None:
        iou = constant(options.iou_threshold, boxes.dtype)
        score = constant(options.score_threshold, scores.dtype)
    else:
        iou = tf.cast(tf.maximum(shapes.input("iou_threshold", thresholds[0]), 0), boxes.dtype)
        score = tf.cast(shapes.input("score_threshold", thresholds[1]), scores.dtype)
    scores = tf.where(scores > score, tf.stop_gradient(scores), constant(-math.inf, scores.dtype))
    shapes.box_list("boxes", "N")
    shapes["K"] = options.max_output_size
    shapes.indexed("boxes", [*batch, "N"])
    shapes.indexed("the result", [*batch, "K"], batch)

    if shapes.is_empty(*batch, "N", "K"):
        kept = tf.fill(shapes.of(*batch, "K"), -1)
    elif batch:
        kept = _suppress(boxes, scores, classes, shapes, iou)
    else:
        shapes["B"] = 1
        one = [None if x is None else tf.expand_dims(x, 0) for x in (boxes, scores, classes)]
        kept = tf.squeeze(_suppress(one[0], one[1], one[2], shapes, iou), 0)
    count = tf.reduce_sum(tf.cast(kept >= 0, tf.int32), -1)
    return shapes.shaped(kept, *batch, "K"), shapes.shaped(count, *batch)


def _put_out(which: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    """A constant of its own, which tf2onnx must find in the loop's body: see `select`."""
    return tf.where(which, constant(-math.inf, scores.dtype), scores)


def _suppress(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: tf.Tensor | None,
    shapes: Shapes,
    threshold: tf.Tensor,
) -> tf.Tensor:
    images, count = shapes.of("B", "N")
    out = constant(-math.inf, scores.dtype)
    if shapes.static("N") is None:  # One more box, which is out, as no list may be empty.
        boxes = tf.concat([boxes, tf.zeros([images, 1, 4], boxes.dtype)], 1)
        scores = tf.concat([scores, tf.fill([images, 1], out)], 1)
        if classes is not None:
            classes = tf.concat([classes, tf.zeros([images, 1], tf.int64)], 1)
        count += 1
    candidates, _ = read_boxes(boxes)
    most = shapes["K"]
    if isinstance(count, int) or not context.in_xla():  # XLA could not pad a length that varies.
        most = least(most, count)
    numbers, slots = tf.expand_dims(tf.range(count), 0), tf.expand_dims(tf.range(most), 0)
    first_of_image = tf.expand_dims(tf.range(images) * count, 1)
    flat = candidates.map(lambda x: tf.reshape(x, [-1]))

    def any_left(scores: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(scores, 1, keepdims=True) > out

    def keep_best(k: tf.Tensor, search: Search) -> Search:
        best = tf.expand_dims(tf.argmax(search.scores, 1, tf.int32), 1)
        at = first_of_image + best
        drops = Overlap(candidates, flat.map(lambda x: tf.gather(x, at))).iou > threshold
        if classes is not None:
            drops &= tf.equal(classes, tf.gather(tf.reshape(classes, [-1]), at))
        scores = _put_out(drops | tf.equal(numbers, best), search.scores)
        kept = tf.where(tf.equal(slots, k) & search.goes_on, best, search.kept)
        return Search(scores, any_left(scores), kept)

    start = Search(scores, any_left(scores), tf.fill([images, most], -1))
    kept = loop(lambda k, search: (k < most) & tf.reduce_any(search.goes_on), keep_best, start).kept
    padded = tf.concat([kept, tf.fill([images, shapes["K"] - most], -1)], 1)
    # The reshape makes an exported file state the length.
    return tf.reshape(padded, shapes.of("B", "K"))
