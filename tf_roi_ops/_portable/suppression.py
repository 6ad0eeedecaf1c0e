"""Greedy NMS. Each step keeps the best box of every image, and lowers the scores of its rivals."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._boxes.overlap import overlap_of, read_boxes
from tf_roi_ops._core import context
from tf_roi_ops._core.arithmetic import constant, select
from tf_roi_ops._core.loops import Length, loop, min_length
from tf_roi_ops._core.shapes import MAX_INDEX, Shapes
from tf_roi_ops._options import MulticlassNmsOptions, NmsOptions
from tf_roi_ops._portable.decay import Decay, put_out

Pair = tuple[tf.Tensor, tf.Tensor]
# The boxes and the classes, if any, of some `[B, n]` candidates.
Describe = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor | None]]


class Search(NamedTuple):
    scores: tf.Tensor  # -inf for candidates that are out.
    best: tf.Tensor  # [B, 1], the highest of those.
    kept: tf.Tensor
    kept_scores: tf.Tensor


def nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: tf.Tensor | None,
    options: NmsOptions,
    thresholds: Pair | None,
) -> Pair:
    shapes = Shapes(options.function)
    known = boxes.shape.rank is not None
    batch = ["B"] * ((boxes.shape.rank - 1 if known else shapes.rank("scores", scores)) >= 2)
    boxes = shapes.input("boxes", boxes, *batch, "N", options.box_axis)
    scores = shapes.input("scores", scores, *batch, "N")
    if classes is not None:
        classes = shapes.input("classes", classes, *batch, "N")
    decay = _decay_of(shapes, options, thresholds, boxes.dtype, scores.dtype)
    shapes.box_list("boxes", "N")
    shapes["K"] = options.max_output_size
    shapes.indexed("boxes", [*batch, "N"])
    shapes.indexed("the result", [*batch, "K"], batch)

    def describe(candidates: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
        labels = None if classes is None else _rows(classes, candidates, images, count)
        return _rows(boxes, candidates, images, count, boxes.shape[-1]), labels

    images, count = shapes.size(*batch), shapes["N"]
    if shapes.is_empty(*batch, "N", "K"):
        kept = tf.fill(shapes.of(*batch, "K"), -1)
    else:
        kept, _ = _suppress(scores, [images, count], describe, decay, options)
    kept = _as_result(shapes, kept, *batch, "K")
    return kept, _count_of(shapes, kept, batch)


def multiclass_nms(
    boxes: tf.Tensor, scores: tf.Tensor, options: MulticlassNmsOptions, thresholds: Pair | None
) -> tuple[tf.Tensor, ...]:
    shapes = Shapes(options.function)
    batch = ["B"] * (shapes.rank("scores", scores) >= 3)
    for_each_class = shapes.rank("boxes", boxes) > len(batch) + 2
    box_axes = ["N", "C"] if for_each_class else ["N"]
    boxes = shapes.input("boxes", tf.stop_gradient(boxes), *batch, *box_axes, options.box_axis)
    scores = shapes.input("scores", scores, *batch, "N", "C")
    decay = _decay_of(shapes, options, thresholds, boxes.dtype, scores.dtype)
    sides = [shapes.static(axis) or 0 for axis in "NC"]
    rule = f"scores may hold at most {MAX_INDEX} values for an image"
    shapes.require(math.prod(sides) <= MAX_INDEX, rule, "{} x {}".format(*sides))
    shapes["K"], result = options.max_output_size, [*batch, "K"]
    shapes.indexed("scores", [*batch, "N", "C"])
    shapes.indexed("the result", result, batch)

    def describe(candidates: tf.Tensor) -> Pair:
        rows = candidates // classes
        at = candidates if for_each_class else rows
        return _rows(
            boxes, at, images, shapes.size(*box_axes), boxes.shape[-1]
        ), candidates - rows * classes

    if shapes.is_empty(*batch, "N", "C", "K") or options.max_per_class == 0:
        none = tf.fill(shapes.of(*result), -1)
        zeros = tf.zeros(shapes.of(*result, options.box_axis), boxes.dtype)
        found = [zeros, tf.zeros_like(none, scores.dtype), none, none]
    else:
        images, classes = shapes.size(*batch), tf.maximum(shapes["C"], 1)
        kept, final = _suppress(scores, [images, shapes.size("N", "C")], describe, decay, options)
        kept_boxes, labels = describe(kept)
        is_box = kept >= 0
        labels, indices = (tf.where(is_box, x, -1) for x in (labels, kept // classes))
        found = [kept_boxes, select(is_box, final, 0), labels, indices]
    columns = [_as_result(shapes, x, *result) for x in found[1:]]
    count = _count_of(shapes, columns[-1], batch)
    return _as_result(shapes, found[0], *result, options.box_axis), *columns, count


def _decay_of(
    shapes: Shapes,
    options: NmsOptions,
    thresholds: Pair | None,
    real: tf.DType,
    score_type: tf.DType,
) -> Decay:
    if thresholds is None:
        iou = constant(options.iou_threshold, real)
        score = constant(options.score_threshold, score_type)
    else:
        iou = tf.cast(tf.maximum(shapes.input("iou_threshold", thresholds[0]), 0), real)
        score = tf.cast(shapes.input("score_threshold", thresholds[1]), score_type)
    if not isinstance(options, MulticlassNmsOptions) or options.method == "hard":
        return Decay("hard", 0, iou, score)
    return Decay(options.method, options.sigma, iou, score)


def _as_result(shapes: Shapes, values: tf.Tensor, *axes: str) -> tf.Tensor:
    """The reshape makes an exported file state the lengths."""
    return shapes.shaped(tf.reshape(values, shapes.of(*axes)), *axes)


def _count_of(shapes: Shapes, kept: tf.Tensor, batch: list[str]) -> tf.Tensor:
    return shapes.shaped(tf.reduce_sum(tf.cast(kept >= 0, tf.int32), -1), *batch)


def _rows(values: tf.Tensor, at: tf.Tensor, images: Length, count: Length, *row: int) -> tf.Tensor:
    """From each image's list of `count` rows. A place outside it gives zeros."""
    table = tf.reshape(values, [images * count, *row])
    table = tf.concat([table, tf.zeros([1, *row], values.dtype)], 0)
    first = tf.expand_dims(tf.range(images) * count, 1)
    return tf.gather(table, tf.where((at >= 0) & (at < count), first + at, images * count))


def _suppress(
    scores: tf.Tensor, size: list[Length], describe: Describe, decay: Decay, options: NmsOptions
) -> Pair:
    """The `[B, K]` kept candidates and their scores, padded with -1 and -inf."""
    (images, count), out = size, constant(-math.inf, scores.dtype)
    scores = decay.passing(tf.reshape(tf.stop_gradient(scores), size))
    if not isinstance(count, int):  # One more candidate, which is out, as no list may be empty.
        scores, count = tf.concat([scores, tf.fill([images, 1], out)], 1), count + 1
    every = tf.expand_dims(tf.range(count), 0)
    # A step looks at every candidate, so a short list is tried first.
    short = 8 * options.max_output_size + 1024
    if not isinstance(count, int) or count < 4 * short:
        return _keep_in_turn(scores, [images, count], describe(every), decay, options)

    best, chosen = tf.math.top_k(scores, short)
    chosen = -tf.math.top_k(-chosen, short).values  # In the order that settles ties.
    listed = _rows(scores, chosen, images, count)
    places, final = _keep_in_turn(listed, [images, short], describe(chosen), decay, options)
    kept = _rows(chosen + 1, places, images, short) - 1
    # That stands if nothing that was left out could have been kept.
    left_out, last = (tf.reduce_min(x, 1, keepdims=True) for x in (best, final))
    stands = (last > left_out) | tf.equal(left_out, out)
    again = _keep_in_turn(put_out(stands, scores), size, describe(every), decay, options)
    return tf.where(stands, kept, again[0]), tf.maximum(put_out(~stands, final), again[1])


def _keep_in_turn(
    scores: tf.Tensor,
    size: list[Length],
    described: tuple[tf.Tensor, tf.Tensor | None],
    decay: Decay,
    options: NmsOptions,
) -> Pair:
    (images, count), out = size, constant(-math.inf, scores.dtype)
    candidates, _ = read_boxes(described[0], options)
    classes = None if described[1] is None else tf.broadcast_to(described[1], size)
    most: Length = options.max_output_size
    if isinstance(count, int) or not context.in_xla():  # XLA could not pad a length that varies.
        most = min_length(most, count)
    numbers, slots = tf.expand_dims(tf.range(count), 0), tf.expand_dims(tf.range(most), 0)
    first_of_image = tf.expand_dims(tf.range(images) * count, 1)
    flat = candidates.map(lambda x: tf.reshape(x, [-1]))
    quota = getattr(options, "max_per_class", options.max_output_size)

    def classes_of(places: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.reshape(classes, [-1]), first_of_image + places)

    def searching(scores: tf.Tensor, kept: tf.Tensor, kept_scores: tf.Tensor) -> Search:
        return Search(scores, tf.reduce_max(scores, 1, keepdims=True), kept, kept_scores)

    def keep_best(k: tf.Tensor, search: Search) -> Search:
        place = tf.expand_dims(tf.argmax(search.scores, 1, tf.int32), 1)
        is_slot = tf.equal(slots, k) & (search.best > constant(-math.inf, scores.dtype))
        kept = tf.where(is_slot, place, search.kept)
        kept_scores = tf.maximum(search.kept_scores, put_out(~is_slot, search.best))
        best = flat.map(lambda x: tf.gather(x, first_of_image + place))
        iou = overlap_of(best, candidates, options).iou
        rivals = None if classes is None else tf.equal(classes, classes_of(place))
        leaves = tf.equal(numbers, place)
        if quota < options.max_output_size:
            peers = tf.equal(classes_of(tf.maximum(kept, 0)), classes_of(place)) & (kept >= 0)
            leaves |= rivals & (tf.reduce_sum(tf.cast(peers, tf.int32), 1, keepdims=True) >= quota)
        return searching(
            put_out(leaves, decay.lower(search.scores, iou, rivals)), kept, kept_scores
        )

    start = searching(scores, tf.fill([images, most], -1), tf.fill([images, most], out))
    end = loop(lambda k, search: (k < most) & tf.reduce_any(search.best > out), keep_best, start)
    rest = [images, options.max_output_size - most]
    return (
        tf.concat([end.kept, tf.fill(rest, -1)], 1),
        tf.concat([end.kept_scores, tf.fill(rest, out)], 1),
    )
