"""`nms` and `multiclass_nms` from built-in ops: their shapes and their results."""

import math
from dataclasses import replace

import tensorflow as tf

from tf_roi_ops._core.arguments import lengths
from tf_roi_ops._core.arithmetic import constant, is_nan, select
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.shapes import MAX_INDEX, Shapes, batch_axis
from tf_roi_ops._ops.nms.options import MulticlassNmsOptions, NmsOptions, Thresholds
from tf_roi_ops._ops.nms.portable import onnx
from tf_roi_ops._ops.nms.portable.decay import Decay, eliminate
from tf_roi_ops._ops.nms.portable.search import Pair, greedy_search, rows_of_each_image


def nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: tf.Tensor | None,
    options: NmsOptions,
    thresholds: Thresholds,
) -> Pair:
    shapes = Shapes(options.function)
    known = boxes.shape.rank is not None
    batch = batch_axis((boxes.shape.rank - 1 if known else shapes.rank("scores", scores)) >= 2)
    boxes = shapes.input("boxes", tf.stop_gradient(boxes), *batch, "N", options.box_axis)
    scores = shapes.input("scores", scores, *batch, "N")
    if classes is not None:
        classes = shapes.input("classes", classes, *batch, "N")
    decay = _decay_of(shapes, options, thresholds, boxes.dtype, scores.dtype)
    shapes.box_list("boxes", "N")
    shapes["K"] = options.max_output_size
    shapes.indexed("boxes", [*batch, "N"])
    shapes.indexed("the result", [*batch, "K"], batch)

    def describe(candidates: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
        labels = None if classes is None else rows_of_each_image(classes, candidates, images, count)
        return rows_of_each_image(boxes, candidates, images, count, boxes.shape[-1]), labels

    images, count = shapes.size(*batch), shapes["N"]
    if shapes.is_empty(*batch, "N", "K"):
        kept = tf.fill(shapes.of(*batch, "K"), -1)
    elif onnx.serves(boxes, scores, decay, options):
        most = options.max_output_size
        if not batch:
            boxes, scores = tf.expand_dims(boxes, 0), tf.expand_dims(scores, 0)
        if classes is None:
            left = tf.squeeze(onnx.survivors(boxes, tf.expand_dims(scores, 1), most, decay), 1)
        else:
            left = onnx.of_labelled(
                boxes, scores, tf.reshape(classes, [images, count]), most, decay
            )
        kept, _ = onnx.best_of(left, most)
    else:
        kept, _ = greedy_search(scores, [images, count], describe, decay, options)
    kept = _as_result(shapes, kept, *batch, "K")
    return kept, _count_of(shapes, kept, batch)


def multiclass_nms(
    boxes: tf.Tensor, scores: tf.Tensor, options: MulticlassNmsOptions, thresholds: Thresholds
) -> tuple[tf.Tensor, ...]:
    shapes = Shapes(options.function)
    batch = batch_axis(shapes.rank("scores", scores) >= 3)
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
        rows, labels = split(candidates)
        at = candidates if for_each_class else rows
        return rows_of_each_image(
            boxes, at, images, shapes.size(*box_axes), boxes.shape[-1]
        ), labels

    def split(candidates: tf.Tensor) -> Pair:
        """The row and the class of each candidate, `row * C + class`. Padding has row -1."""
        rows = (candidates + classes) // classes - 1  # ONNX rounds a negative quotient up.
        return rows, candidates - rows * classes

    if shapes.is_empty(*batch, "N", "C", "K") or options.max_per_class == 0:
        none = tf.fill(shapes.of(*result), -1)
        zeros = tf.zeros(shapes.of(*result, options.box_axis), boxes.dtype)
        found = [zeros, tf.zeros_like(none, scores.dtype), none, none]
    elif options.class_agnostic:
        found = _across_classes(
            boxes, scores, for_each_class, shapes.of(*batch, "N", "C"), options, thresholds
        )
    else:
        images, classes = shapes.size(*batch), tf.maximum(shapes["C"], 1)
        size = [images, shapes.size("N", "C")]
        if onnx.serves(boxes, scores, decay, options):
            most = min(options.max_per_class, options.max_output_size)
            left = onnx.of_each_class(boxes, scores, [images, *shapes.of("N", "C")], most, decay)
            kept, final = onnx.best_of(tf.reshape(left, size), options.max_output_size)
        else:
            kept, final = greedy_search(scores, size, describe, decay, options)
        kept_boxes, labels = describe(kept)
        is_box = kept >= 0
        found = [kept_boxes, select(is_box, final, 0), tf.where(is_box, labels, -1), split(kept)[0]]
    columns = [_as_result(shapes, x, *result) for x in found[1:]]
    count = _count_of(shapes, columns[-1], batch)
    return _as_result(shapes, found[0], *result, options.box_axis), *columns, count


def _across_classes(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    for_each_class: bool,
    shape: list[Length],
    options: MulticlassNmsOptions,
    thresholds: Thresholds,
) -> list[tf.Tensor]:
    """Searches as if there were one class, with the best of each row of `[..., N, C]` scores."""
    *batch, count, classes = shape
    images, numbers = math.prod(batch), boxes.shape[-1]
    rows = images * count
    table = tf.reshape(tf.stop_gradient(scores), [rows, classes])
    if not isinstance(classes, int):  # One more class, which is out, as no row may be empty.
        table = tf.concat([table, tf.fill([rows, 1], constant(-math.inf, table.dtype))], 1)
    table = eliminate(is_nan(table), table)
    labels = tf.expand_dims(tf.argmax(table, 1, tf.int32), 1)  # [rows, 1]
    best = rows_of_each_image(table, labels, rows, lengths(table, 2)[1])
    if for_each_class:
        boxes = rows_of_each_image(boxes, labels, rows, classes, numbers)
    kept_boxes, final, _, indices, _ = multiclass_nms(
        tf.reshape(boxes, [images, count, numbers]),
        tf.reshape(best, [images, count, 1]),
        replace(options, class_agnostic=False),
        thresholds,
    )
    return [kept_boxes, final, rows_of_each_image(labels + 1, indices, images, count) - 1, indices]


def _decay_of(
    shapes: Shapes,
    options: NmsOptions,
    thresholds: Thresholds,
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
    """Gives a result its shape. The reshape makes an exported file state the lengths."""
    return shapes.shaped(tf.reshape(values, shapes.of(*axes)), *axes)


def _count_of(shapes: Shapes, kept: tf.Tensor, batch: list[str]) -> tf.Tensor:
    return shapes.shaped(tf.reduce_sum(tf.cast(kept >= 0, tf.int32), -1), *batch)
