"""`match_boxes` from built-in ops. It takes one target at a time, so no IoU matrix is stored."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roi_ops._boxes.overlap import overlap_of, read_boxes
from tf_roi_ops._core.arithmetic import constant
from tf_roi_ops._core.loops import loop
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._ops.matching.options import MatchBoxesOptions

BACKGROUND, IGNORED = -1, -2


class Match(NamedTuple):
    """The best target so far for each box. All fields are `[B, N]` or `[N]`."""

    iou: tf.Tensor  # -1 until there is a target with an area.
    target: tf.Tensor
    # With `keep_best`, whether some target overlaps no box more than this one.
    is_best_of_a_target: Any


def match_boxes(
    boxes: tf.Tensor, targets: tf.Tensor, options: MatchBoxesOptions
) -> tuple[tf.Tensor, tf.Tensor]:
    shapes, real = Shapes(options.function), boxes.dtype
    boxes, targets = tf.stop_gradient(boxes), tf.stop_gradient(targets)
    boxes, targets, batch = shapes.two_box_lists(options.box_axis, boxes=boxes, targets=targets)
    shapes.box_list("targets", "M")
    axes = (*batch, "N")
    shapes.indexed("the result", axes)
    if shapes.static("M") is None:  # One more, as XLA cannot compile a gather from none.
        targets = tf.pad(targets, [[0, 0]] * (targets.shape.rank - 2) + [[0, 1], [0, 0]])
    (own, has_nan), (others, _) = read_boxes(boxes, options), read_boxes(targets, options)

    def consider(k: tf.Tensor, best: Match) -> Match:
        # Each field is [B, 1] or [1].
        target = others.map(lambda x: tf.gather(x, [k], axis=x.shape.rank - 1))
        # A target without area gets -1, and so is never chosen.
        iou = overlap_of(own, target, options).iou - tf.cast(target.area <= 0, real)
        is_best_of_a_target = best.is_best_of_a_target
        if options.keep_best:
            is_best_of_a_target |= tf.equal(iou, tf.reduce_max(iou, -1, keepdims=True)) & (iou > 0)
        return Match(
            tf.maximum(iou, best.iou), tf.where(iou > best.iou, k, best.target), is_best_of_a_target
        )

    none = tf.fill(tf.cast(tf.stack(shapes.of(*axes)), tf.int64), BACKGROUND)
    best = Match(tf.cast(none, real), none, none > 0 if options.keep_best else ())
    if not shapes.is_empty(*axes, "M"):
        steps = shapes["M"] * tf.minimum(shapes.size(*axes), 1)
        best = loop(lambda k, _: k < steps, consider, best)

    matched = best.iou >= constant(options.positive_threshold, real)
    if options.keep_best:
        matched |= best.is_best_of_a_target
    below = best.iou < constant(options.negative_threshold, real)
    indices = tf.where(matched, best.target, IGNORED + tf.cast(below, tf.int32))
    iou = tf.where(has_nan, constant(math.nan, real), tf.maximum(best.iou, 0))
    return shapes.shaped(tf.where(has_nan, IGNORED, indices), *axes), shapes.shaped(iou, *axes)
