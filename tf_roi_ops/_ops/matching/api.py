"""The public functions that match boxes with targets, and sample the matches."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import tensorflow as tf

from tf_roi_ops._boxes.formats import kernel_format, lists_in_kernel_format, numbers_in
from tf_roi_ops._boxes.options import BoxFormat
from tf_roi_ops._boxes.ragged import padded_boxes, values_of_equal_rows
from tf_roi_ops._boxes.valid import check_valid_mask, mask_rows, to_indices
from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import Arguments, checked, lengths
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.public import TensorLike, public_op
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._core.tf_internals import xla_remove_dynamic_dimension_size
from tf_roi_ops._ops.matching import native, portable, task_aligned
from tf_roi_ops._ops.matching.options import (
    MatchBoxesOptions,
    SampleMatchesOptions,
    TaskAlignedOptions,
)

if TYPE_CHECKING:  # The functions work where Keras cannot start.
    import keras


class Matches(NamedTuple):
    """The result of `match_boxes`.

    Attributes:
        indices: int32 `[..., N]`. Each box's target (the lowest, on a tie), -1 for background, or
            -2 for a box that lies between the thresholds, is padding or has a NaN.
        iou: `[..., N]`, each box's overlap with its best target.
    """

    indices: tf.Tensor
    iou: tf.Tensor


class WeightedMatches(NamedTuple):
    """The result of `match_task_aligned`.

    Attributes:
        indices: int32 `[B, A]`. Each anchor's target, or -1 for background.
        weights: `[B, A]`, from 0 to 1: the score that the anchor should learn for its target's
            class, and the weight of its box loss. It is 0 for background.
    """

    indices: tf.Tensor
    weights: tf.Tensor


@public_op
def match_boxes(
    boxes: TensorLike,
    targets: TensorLike | tf.RaggedTensor,
    *,
    positive_threshold: float = 0.5,
    negative_threshold: float | None = None,
    keep_best: bool = False,
    valid: TensorLike | None = None,
    box_format: BoxFormat = "xyxy",
    name: str | None = None,
) -> Matches:
    """Assigns each box to the target that it overlaps most, without storing the IoU matrix.

    Targets of zero area match nothing, so zeros serve as padding. There is no gradient.

    Args:
        boxes: N anchors or proposals: `[N, 4]`, which all B images share, or `[B, N, 4]`.
        targets: M true boxes: `[M, 4]`, `[B, M, 4]` or ragged `[B, (M), 4]`.
        positive_threshold: The least IoU of a match.
        negative_threshold: Below this IoU a box is background. By default it is 0.5, or
            `positive_threshold` if that is less.
        keep_best: If True, a box that has some target's highest IoU, if that is above 0, keeps its
            own best target whatever the thresholds. torchvision calls this
            `allow_low_quality_matches`.
        valid: Bools with the leading shape of `boxes`. False marks padding, which gets -2.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `Matches(indices, iou)`, each `[N]` or `[B, N]`. An index is the box's target, -1 for
        background, or -2 for a box to ignore.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.

    References:
        Ren et al., "Faster R-CNN: Towards Real-Time Object Detection with Region Proposal
            Networks", 2015. https://arxiv.org/abs/1506.01497

    Examples:
        >>> anchors = [[0, 0, 10, 10], [0, 0, 10, 4], [50, 50, 60, 60]]
        >>> match_boxes(anchors, [[0, 0, 10, 9]], negative_threshold=0.3).indices.numpy().tolist()
        [0, -2, -1]
    """
    check = Arguments("match_boxes")
    options = checked(
        MatchBoxesOptions,
        positive_threshold=positive_threshold,
        negative_threshold=negative_threshold,
        keep_best=keep_best,
        box_format=kernel_format(box_format),
    )
    if isinstance(targets, tf.RaggedTensor):
        targets = padded_boxes(check, "targets", targets, numbers_in(box_format))
    boxes, targets = lists_in_kernel_format(check, box_format, boxes=boxes, targets=targets)
    match = native.match_boxes if use_native() else portable.match_boxes
    if valid is None:
        return Matches(*match(boxes, targets, options))
    valid = check_valid_mask(check, valid, boxes)
    indices, iou = match(mask_rows(valid, boxes, 0), targets, options)
    return Matches(tf.where(valid, indices, -2), iou)


@public_op
def match_task_aligned(
    boxes: TensorLike,
    scores: TensorLike,
    points: TensorLike,
    targets: TensorLike | tf.RaggedTensor,
    classes: TensorLike | tf.RaggedTensor,
    *,
    top_k: int = 10,
    alpha: float = 0.5,
    beta: float = 6.0,
    mode: Literal["iou", "iof", "giou", "diou", "ciou"] | None = None,
    min_size: float = 0.0,
    box_format: BoxFormat = "xyxy",
    name: str | None = None,
) -> WeightedMatches:
    """Gives each target the anchors that predict it best, as one-stage detectors do (TOOD, YOLOv8).

    Among the anchors whose points lie inside it, a target picks those with the highest metric,
    `score ** alpha * overlap ** beta`. An anchor that several pick goes to the target that it
    overlaps most. A target with no area or a negative class is padding. There is no gradient.

    Args:
        boxes: `[B, A, 4]`, the box that each of A anchors predicts in each of B images.
        scores: `[B, A, C]`, its score for each of C classes, from 0 to 1.
        points: `[A, 2]`, the `(x, y)` of each anchor, in the units of the boxes.
        targets: The true boxes: `[B, T, 4]` or ragged `[B, (T), 4]`.
        classes: Their classes, each less than C: `[B, T]` or ragged `[B, (T)]`.
        top_k: How many anchors a target picks.
        alpha: The exponent of the score.
        beta: The exponent of the overlap.
        mode: The overlap, as for `box_iou`. The default is `"ciou"`, or `"iou"` for rotated boxes.
        min_size: A target's side that is shorter than this is widened to it, when looking for the
            points inside. A target that lies between the points then still gets anchors.
        box_format: How the numbers of a box are read. One of Keras's names, such as `"yxyx"`,
            `"center_xywh"` or `"rel_xyxy"`, or a rotated format such as `"rotated_degrees_cw"`,
            whose boxes are `(cx, cy, w, h, angle)`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `WeightedMatches(indices, weights)`, each `[B, A]`. An index is the anchor's target, or -1
        for background. The best anchor of a target has the weight of their best overlap, and its
        others less, in proportion to their metric.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if a class is C or more, or a score that is read
            is not from 0 to 1. On a GPU and under XLA, the weights are NaN.

    References:
        Feng et al., "TOOD: Task-aligned One-stage Object Detection", 2021.
            https://arxiv.org/abs/2108.07755

    Examples:
        >>> boxes, scores = [[[0, 0, 8, 8], [8, 0, 16, 8]]], [[[0.9], [0.9]]]
        >>> found = match_task_aligned(boxes, scores, [[4, 4], [12, 4]], [[[8, 0, 16, 8]]], [[0]])
        >>> found.indices.numpy().tolist(), found.weights.numpy().tolist()
        ([[-1, 0]], [[0.0, 1.0]])
    """
    check, numbers = Arguments("match_task_aligned"), numbers_in(box_format)
    options = checked(
        TaskAlignedOptions,
        top_k=top_k,
        alpha=alpha,
        beta=beta,
        mode=("ciou" if numbers == 4 else "iou") if mode is None else mode,
        min_size=min_size,
        box_format=kernel_format(box_format),
    )
    if isinstance(classes, tf.RaggedTensor):
        values_of_equal_rows(check, "targets", targets, "classes", classes, numbers)
        column = classes.with_values(tf.cast(classes.values, tf.float32)[:, None])
        classes = padded_boxes(check, "classes", column, 1)[..., 0]
    elif isinstance(targets, tf.RaggedTensor):
        raise check.error(
            TypeError, "classes", "be ragged to pair with ragged targets", "dense ones"
        )
    if isinstance(targets, tf.RaggedTensor):
        targets = padded_boxes(check, "targets", targets, numbers)
    boxes, targets = lists_in_kernel_format(check, box_format, boxes=boxes, targets=targets)
    scores, classes = check.numbers("scores", scores), to_indices(check, "classes", classes)
    points = check.positions("points", points, boxes.dtype)
    return WeightedMatches(*task_aligned.match(boxes, scores, points, targets, classes, options))


@public_op
def sample_matches(
    indices: TensorLike,
    count: int,
    *,
    seed: TensorLike | keras.random.SeedGenerator,
    positive_fraction: float = 0.5,
    name: str | None = None,
) -> tf.Tensor:
    """Draws the boxes of each image to train on, uniformly and without replacement.

    Args:
        indices: `[..., N]`, from `match_boxes`. A box with -2 is never drawn.
        count: How many boxes to draw from each image.
        seed: A stateless seed of shape `[2]`, or a `keras.random.SeedGenerator`.
        positive_fraction: At most `floor(count * positive_fraction)` are matched boxes. Background
            makes up the rest.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        `[..., count]`, the positions of the boxes: matched ones first, and padded with -1.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If an option is out of range, or the shapes do not agree.
        tf.errors.InvalidArgumentError: On a CPU, if `indices` holds a float that is not a whole
            number.

    References:
        Ren et al., "Faster R-CNN: Towards Real-Time Object Detection with Region Proposal
            Networks", 2015. https://arxiv.org/abs/1506.01497

    Examples:
        >>> sample_matches([-1, -2, 7], 4, seed=[1, 2]).numpy().tolist()
        [2, 0, -1, -1]
    """
    check, shapes = Arguments("sample_matches"), Shapes("sample_matches")
    options = checked(SampleMatchesOptions, count=count, positive_fraction=positive_fraction)
    count = options.count
    indices = to_indices(check, "indices", indices)
    batch = [f"B{axis}" for axis in range(shapes.rank("indices", indices) - 1)]
    indices = shapes.input("indices", indices, *batch, "N")
    seed = check.integers("seed", seed.next() if hasattr(seed, "next") else seed)
    seed = tf.cast(shapes.input("seed", seed, "2"), tf.int64)
    keys = _random_keys(indices, seed)

    def draw(candidates: tf.Tensor, most: int) -> tf.Tensor:
        """The `most` candidates with the highest random keys, padded with -1."""
        padding = tf.fill([*shapes.of(*batch), most], -1)
        drawn = tf.math.top_k(tf.concat([tf.where(candidates, keys, -1), padding], -1), most)
        return tf.where(drawn.values >= 0, drawn.indices, -1)

    most_matched = math.floor(count * options.positive_fraction)
    matched, background = draw(indices >= 0, most_matched), draw(tf.equal(indices, -1), count)
    found = tf.reduce_sum(tf.cast(matched >= 0, tf.int32), -1, keepdims=True)
    slots = tf.range(count)
    at = tf.where(slots < found, slots, slots - found + most_matched)
    return tf.gather(tf.concat([matched, background], -1), at, axis=-1, batch_dims=len(batch))


def _random_keys(like: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """A random int32 for each element, which is the same with XLA and without."""
    shape = lengths(like, like.shape.rank)
    draw = partial(tf.random.stateless_uniform, seed=seed, maxval=tf.int32.max, dtype=tf.int32)
    if like.shape.is_fully_defined() or not context.in_xla():
        return draw(shape)
    # XLA draws only a count that it knows when it compiles, so it draws for the largest possible.
    most = tf.size(xla_remove_dynamic_dimension_size(tf.reshape(like, [-1]), 0))
    places: int | tf.Tensor = 0
    for length in shape:
        places = tf.expand_dims(places * length, -1) + tf.range(length)
    return tf.gather(draw([most]), places)
