"""Choosing rows of a padded batch. Both functions are stock ops on every back end."""

import math
from typing import Any

import tensorflow as tf

from tf_roi_ops._boxes.valid import to_indices
from tf_roi_ops._core.arguments import Arguments, options_from
from tf_roi_ops._core.public import TensorLike, no_autograph
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._options import SampleMatchesOptions


@no_autograph
def sample_matches(
    indices: TensorLike,
    count: int,
    *,
    seed: Any,
    positive_fraction: float = SampleMatchesOptions.positive_fraction,
    name: str | None = None,
) -> tf.Tensor:
    """Draws the boxes of each image to train on, uniformly and without replacement.

    Args:
        indices: `[..., N]`, from `match_boxes`. A box with -2 is never drawn.
        count: How many to draw.
        seed: A stateless seed of shape `[2]`, or a `keras.random.SeedGenerator`.
        positive_fraction: At most `floor(count * positive_fraction)` are matched boxes. Background
            makes up the rest.
        name: A name scope for the ops.

    Returns:
        `[..., count]`, the positions of the boxes: matched ones first, and padded with -1.

    >>> sample_matches([-1, -2, 7], 4, seed=[1, 2]).numpy().tolist()
    [2, 0, -1, -1]
    """
    check, shapes = Arguments("sample_matches"), Shapes("sample_matches")
    options = options_from(
        SampleMatchesOptions, {}, count=count, positive_fraction=positive_fraction
    )
    count = options.count
    with tf.name_scope(name or check.function):
        indices, is_whole = to_indices(check, "indices", indices)
        indices = (
            indices if is_whole is None else tf.where(is_whole, indices, tf.constant(-2, tf.int64))
        )
        batch = [f"B{axis}" for axis in range(shapes.rank("indices", indices) - 1)]
        indices = shapes.input("indices", indices, *batch, "N")
        seed = check.integers("seed", seed.next() if hasattr(seed, "next") else seed)
        seed = tf.cast(shapes.input("seed", seed, "2"), tf.int64)
        keys = tf.random.stateless_uniform(shapes.of(*batch, "N"), seed, 0, tf.int32.max, tf.int32)

        def draw(candidates: tf.Tensor, most: int) -> tf.Tensor:
            """Those with the highest keys. The padding is for lists shorter than `most`."""
            padding = tf.fill([*shapes.of(*batch), most], -1)
            drawn = tf.math.top_k(tf.concat([tf.where(candidates, keys, -1), padding], -1), most)
            return tf.where(drawn.values >= 0, drawn.indices, -1)

        most_matched = math.floor(count * options.positive_fraction)
        matched, background = draw(indices >= 0, most_matched), draw(tf.equal(indices, -1), count)
        found = tf.reduce_sum(tf.cast(matched >= 0, tf.int32), -1, keepdims=True)
        slots = tf.range(count)
        at = tf.where(slots < found, slots, slots - found + most_matched)
        return tf.gather(tf.concat([matched, background], -1), at, axis=-1, batch_dims=len(batch))
