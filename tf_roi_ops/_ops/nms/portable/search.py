"""The greedy search. Each step keeps the best candidate of every image, and lowers its rivals.

A candidate is one score of an image, with its box and its class.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._boxes.overlap import overlap_of, read_boxes
from tf_roi_ops._core import context
from tf_roi_ops._core.arithmetic import constant
from tf_roi_ops._core.loops import Length, loop, min_length
from tf_roi_ops._ops.nms.options import NmsOptions
from tf_roi_ops._ops.nms.portable.decay import Decay, eliminate

Pair = tuple[tf.Tensor, tf.Tensor]
# From some `[B, n]` candidates to their boxes and their classes, if they have any.
Describe = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor | None]]


class Search(NamedTuple):
    """The state of the loop, for B images of n candidates and a result of K."""

    scores: tf.Tensor  # [B, n], and -inf for candidates that are out.
    place: tf.Tensor  # [B, 1], where the highest of those is.
    best: tf.Tensor  # [B, 1], its value.
    kept: tf.Tensor  # [B, K], like `kept_scores`.
    kept_scores: tf.Tensor


def rows_of_each_image(
    values: tf.Tensor, at: tf.Tensor, images: Length, count: Length, *row: int
) -> tf.Tensor:
    """Gathers `[B, n]` places from each image's list of `count` rows.

    A place outside gives zeros.
    """
    table = tf.reshape(values, [images * count, *row])
    table = tf.concat([table, tf.zeros([1, *row], values.dtype)], 0)
    first = tf.expand_dims(tf.range(images) * count, 1)
    return tf.gather(table, tf.where((at >= 0) & (at < count), first + at, images * count))


def greedy_search(
    scores: tf.Tensor, size: list[Length], describe: Describe, decay: Decay, options: NmsOptions
) -> Pair:
    """Returns the `[B, K]` kept candidates and their scores, padded with -1 and -inf."""
    (images, count), out = size, constant(-math.inf, scores.dtype)
    scores = decay.passing(tf.reshape(tf.stop_gradient(scores), size))
    if not isinstance(count, int):  # One more candidate, which is out, as no list may be empty.
        scores, count = tf.concat([scores, tf.fill([images, 1], out)], 1), count + 1
    every = tf.expand_dims(tf.range(count), 0)
    # A step looks at every candidate, so a short list is tried first.
    short = 8 * options.max_output_size + 1024
    if not isinstance(count, int) or count < 4 * short:
        return _keep_in_turn(scores, [images, count], describe(every), decay, options)

    best, chosen = tf.math.top_k(scores, short)  # [B, short] each.
    chosen = -tf.math.top_k(-chosen, short).values  # In the order that settles ties.
    listed = rows_of_each_image(scores, chosen, images, count)
    places, final = _keep_in_turn(listed, [images, short], describe(chosen), decay, options)
    kept = rows_of_each_image(chosen + 1, places, images, short) - 1
    # That result is final if nothing that was left out could have been kept.
    left_out, last = (tf.reduce_min(x, 1, keepdims=True) for x in (best, final))
    is_settled = (last > left_out) | tf.equal(left_out, out)
    again = _keep_in_turn(eliminate(is_settled, scores), size, describe(every), decay, options)
    return tf.where(is_settled, kept, again[0]), tf.maximum(eliminate(~is_settled, final), again[1])


def _keep_in_turn(
    scores: tf.Tensor,
    size: list[Length],
    described: tuple[tf.Tensor, tf.Tensor | None],
    decay: Decay,
    options: NmsOptions,
) -> Pair:
    """The loop itself, over all candidates that it is given. It ends early if none is left."""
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
        place = tf.expand_dims(tf.argmax(scores, 1, tf.int32), 1)
        # Not `reduce_max`, which in OpenVINO is never -inf.
        best = tf.gather(tf.reshape(scores, [-1]), first_of_image + place)
        return Search(scores, place, best, kept, kept_scores)

    def keep_best(k: tf.Tensor, search: Search) -> Search:
        place = search.place
        is_slot = tf.equal(slots, k) & (search.best > constant(-math.inf, scores.dtype))  # [B, K]
        kept = tf.where(is_slot, place, search.kept)
        kept_scores = tf.maximum(search.kept_scores, eliminate(~is_slot, search.best))
        best = flat.map(lambda x: tf.gather(x, first_of_image + place))
        iou = overlap_of(best, candidates, options).iou  # [B, n]
        rivals = None if classes is None else tf.equal(classes, classes_of(place))
        leaves = tf.equal(numbers, place)
        if quota < options.max_output_size:
            peers = tf.equal(classes_of(tf.maximum(kept, 0)), classes_of(place)) & (kept >= 0)
            leaves |= rivals & (tf.reduce_sum(tf.cast(peers, tf.int32), 1, keepdims=True) >= quota)
        return searching(
            eliminate(leaves, decay.lower(search.scores, iou, rivals)), kept, kept_scores
        )

    start = searching(scores, tf.fill([images, most], -1), tf.fill([images, most], out))
    end = loop(lambda k, search: (k < most) & tf.reduce_any(search.best > out), keep_best, start)
    rest = [images, options.max_output_size - most]
    return (
        tf.concat([end.kept, tf.fill(rest, -1)], 1),
        tf.concat([end.kept_scores, tf.fill(rest, out)], 1),
    )
