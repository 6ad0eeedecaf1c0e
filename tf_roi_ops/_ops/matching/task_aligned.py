"""The task-aligned assigner, from built-in ops around `box_iou`.

The usual code holds several `[B, T, A]` tensors, which are mostly padding. This loops over blocks
of S targets up to the last real one, and carries only what each anchor has found so far.

Say that targets 1 and 3 pick an anchor, which overlaps target 2 more than either. Its first and its
last picker then differ, so it goes to its closest target, 2.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_roi_ops._boxes.overlap import read_boxes
from tf_roi_ops._core.arithmetic import columns_of, constant, is_nan, select
from tf_roi_ops._core.loops import loop, max_trip_count
from tf_roi_ops._core.rules import MAX_COUNT
from tf_roi_ops._core.run_time_checks import require_values
from tf_roi_ops._core.segments import segment_max
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._ops.iou.api import box_iou
from tf_roi_ops._ops.matching.options import TaskAlignedOptions

BLOCK = 8
EPSILON = 1e-9
OUT_OF_RANGE = 2  # No metric is above 1.


class Found(NamedTuple):
    """What each anchor has found among the targets so far. Targets are counted from 1."""

    last_picker: tf.Tensor  # [B * A], or 0 if no target has picked it.
    first_picker: tf.Tensor  # Likewise, but down from MAX_COUNT, so that it is a maximum too.
    closest: tf.Tensor  # [B, A]. The one that it overlaps most, of those whose candidate it is.
    overlap: tf.Tensor  # With that one, or -1.
    best_metric: tf.Tensor  # Of all anchors.


def match(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    points: tf.Tensor,
    targets: tf.Tensor,
    classes: tf.Tensor,
    options: TaskAlignedOptions,
) -> tuple[tf.Tensor, tf.Tensor]:
    shapes, real = Shapes(options.function), boxes.dtype
    boxes, scores, points, targets = map(tf.stop_gradient, (boxes, scores, points, targets))
    boxes = shapes.input("boxes", boxes, "B", "A", options.box_axis)
    scores = shapes.input("scores", scores, "B", "A", "C")
    points = shapes.input("points", points, "A", "2")
    targets = shapes.input("targets", targets, "B", "T", options.box_axis)
    classes = shapes.input("classes", classes, "B", "T")
    shapes["S"] = BLOCK
    rows = shapes.static("T") or 0  # Targets are numbered in floats, which stay on a GPU.
    shapes.require(rows < MAX_COUNT, f"targets must hold fewer than {MAX_COUNT} boxes", rows)
    shapes.indexed("scores", ("B", "A", "C"))
    shapes.indexed("the result", ("B", "S", "A"))

    # No products with masks here: on a GPU, XLA cannot compile those if T depends on the data.
    x, y, far_x, far_y = columns_of(targets)[:4]
    has_area = (far_x > 0) & (far_y > 0) if options.is_rotated else (far_x > x) & (far_y > y)
    is_real = has_area & (classes >= 0)
    is_known = classes < tf.cast(shapes["C"], tf.int64)
    rule = "classes must be less than the number of scores of an anchor"
    require_values(options.function, classes, is_known | ~is_real, rule)
    none = tf.zeros(shapes.of("B", "A"), real)
    if shapes.is_empty("B", "A", "T", "C"):
        return tf.cast(none - 1, tf.int32), none

    is_real &= is_known
    count = max_trip_count(tf.where(is_real, tf.range(1, shapes["T"] + 1), 0))
    count *= tf.minimum(shapes.size("B", "A", "C"), 1)
    # Whole blocks, in which a class of -1 marks all padding.
    targets = tf.pad(targets, [[0, 0], [0, BLOCK], [0, 0]])
    classes = tf.pad(tf.where(is_real, classes + 1, np.int64(0)), [[0, 0], [0, BLOCK]]) - 1
    if shapes.static("C") is None:  # One more, as XLA cannot compile a gather from none.
        scores = tf.pad(scores, [[0, 0], [0, 0], [0, 1]])
        shapes["C"] += 1

    anchors = shapes.size("B", "A")
    by_class = tf.reshape(tf.transpose(scores, [0, 2, 1]), [shapes.size("B", "C"), shapes["A"]])
    first_rows = tf.cast(tf.range(shapes["B"])[:, None] * shapes["C"], tf.int64)

    def consider(k: tf.Tensor, found: Found) -> Found:
        block = k * BLOCK + tf.range(BLOCK)
        own_targets, own_classes = (tf.gather(x, block, axis=1) for x in (targets, classes))
        overlap = box_iou(own_targets, boxes, mode=options.mode, box_format=options.box_format)
        is_candidate = _holds(own_targets, points, options) & (own_classes >= 0)[..., None]
        overlap = select(is_candidate & ~is_nan(overlap), tf.maximum(overlap, 0), -1)
        score = tf.gather(by_class, tf.maximum(own_classes, 0) + first_rows)  # [B, S, A]
        score = tf.cast(score, real)
        # A score that is out of range comes out on top, which saves a pass to look for one.
        metric = _metric(score, overlap, options)
        metric = select(~((score < 0) | (score > 1)), metric, OUT_OF_RANGE)
        metrics, picks = _highest(metric, options.top_k, shapes)  # [B, S, top_k]
        picks = tf.reshape(tf.where(metrics > 0, picks, anchors), [-1])
        numbers = tf.cast(block + 1, real)
        pickers = tf.reshape(tf.zeros_like(metrics) + numbers[:, None], [-1])
        closest, most = found.closest, found.overlap
        for row in range(BLOCK):
            closest = tf.where(overlap[:, row] > most, numbers[row], closest)
            most = tf.maximum(overlap[:, row], most)
        return Found(
            tf.maximum(found.last_picker, segment_max(pickers, picks, anchors)),
            tf.maximum(found.first_picker, segment_max(MAX_COUNT - pickers, picks, anchors)),
            closest,
            most,
            tf.maximum(found.best_metric, tf.reduce_max(metrics)),
        )

    flat = tf.reshape(none, [anchors])
    start = Found(flat, flat, none, none - 1, constant(0, real))
    found = loop(lambda k, _: k * BLOCK < count, consider, start)
    rule = "scores must be from 0 to 1. Pass logits through a sigmoid"
    require_values(options.function, None, found.best_metric < OUT_OF_RANGE, rule)
    last, first = (tf.reshape(x, shapes.of("B", "A")) for x in found[:2])
    is_shared = (last > 0) & (MAX_COUNT - first < last)
    chosen = tf.where(is_shared, found.closest, last)
    indices = shapes.shaped(tf.cast(chosen, tf.int32) - 1, "B", "A")
    weights = _weights(boxes, scores, targets, classes, indices, options, shapes)
    return indices, shapes.shaped(weights, "B", "A")


def _weights(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    targets: tf.Tensor,
    classes: tf.Tensor,
    indices: tf.Tensor,
    options: TaskAlignedOptions,
    shapes: Shapes,
) -> tf.Tensor:
    """Each anchor's metric, scaled so that the best of a target has its best overlap."""
    each, anchors = shapes["T"] + BLOCK, shapes.size("B", "A")
    is_matched, count = tf.reshape(indices >= 0, [anchors]), shapes["B"] * each
    rows = tf.reshape(tf.maximum(indices, 0) + tf.range(shapes["B"])[:, None] * each, [anchors])
    numbers = int(options.box_axis)
    overlap = box_iou(
        tf.gather(tf.reshape(targets, [count, numbers]), rows),
        tf.reshape(boxes, [anchors, numbers]),
        mode=options.mode,
        paired=True,
        box_format=options.box_format,
    )
    overlap = select(is_matched, tf.maximum(overlap, 0), -1)
    own_classes = tf.cast(tf.maximum(tf.gather(tf.reshape(classes, [count]), rows), 0), tf.int32)
    score = tf.gather(tf.reshape(scores, [-1]), tf.range(anchors) * shapes["C"] + own_classes)
    metric = _metric(tf.cast(score, overlap.dtype), overlap, options)
    owners = tf.where(is_matched, rows, count)
    best_overlap, best_metric = (segment_max(x, owners, count) for x in (overlap, metric))
    weights = metric * tf.gather(best_overlap / (best_metric + EPSILON), rows)
    return tf.reshape(weights, shapes.of("B", "A"))


def _metric(score: tf.Tensor, overlap: tf.Tensor, options: TaskAlignedOptions) -> tf.Tensor:
    """It is 0 for a NaN score, and where an overlap of -1 marks no candidate."""
    metric = _power(score, options.alpha) * _power(overlap, options.beta)
    return select((overlap >= 0) & (score >= 0), metric, 0)


def _holds(targets: tf.Tensor, points: tf.Tensor, options: TaskAlignedOptions) -> tf.Tensor:
    """Whether each of `[B, S]` targets, widened to `min_size`, has each of A points within it."""
    box, (x, y) = read_boxes(targets[:, :, None], options)[0], columns_of(points)
    least = constant(options.min_size / 2, points.dtype)
    if options.is_rotated:
        dx, dy = x - box.x, y - box.y
        along, across = dx * box.cos + dy * box.sin, dy * box.cos - dx * box.sin
        return (tf.abs(along) < tf.maximum(box.half_width, least)) & (
            tf.abs(across) < tf.maximum(box.half_height, least)
        )

    def between(position: tf.Tensor, near: tf.Tensor, far: tf.Tensor) -> tf.Tensor:
        centre = (near + far) * 0.5
        return (position > tf.minimum(near, centre - least)) & (
            position < tf.maximum(far, centre + least)
        )

    return between(x, box.x1, box.x2) & between(y, box.y1, box.y2)


def _power(base: tf.Tensor, exponent: float) -> tf.Tensor:
    """`tf.pow` takes longer than all the rest, so the usual exponents are products and roots."""
    if exponent == 0.5:
        return tf.sqrt(base)
    if exponent == 1:
        return base
    if exponent < 1 or exponent % 1:
        return tf.pow(base, constant(exponent, base.dtype))
    even = tf.square(_power(base, exponent // 2))
    return even * base if exponent % 2 else even


def _highest(metric: tf.Tensor, most: int, shapes: Shapes) -> tuple[tf.Tensor, tf.Tensor]:
    """The `most` highest values in each row of `[B, S, A]`, and their places in `[B * A]`."""
    spare = max(most - (shapes.static("A") or 0), 0)
    padded = tf.pad(metric, [[0, 0], [0, 0], [0, spare]]) if spare else metric
    values, columns = tf.math.top_k(padded, most)
    return values, columns + tf.range(shapes["B"])[:, None, None] * shapes["A"]
