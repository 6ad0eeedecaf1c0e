"""Holds a pyramid's strides against the sizes of its maps, as `CheckStrides` in roi/op.cc does."""

import itertools
from collections.abc import Sequence

import tensorflow as tf

from tf_roi_ops._core.shapes import Shapes

_RULE = (
    "strides must fit the maps in features, finest first, so that side times stride is about the "
    "same on each"
)


def check_strides(shapes: Shapes, maps: Sequence[Sequence[str]], strides: Sequence[float]) -> None:
    """`maps` has the names of each level's axes."""
    for axis, words in [(1, "heights"), (2, "widths")]:
        known = [
            (shapes.static(own[axis]), stride) for own, stride in zip(maps, strides, strict=True)
        ]
        for (larger, a), (smaller, b) in itertools.product(known, known):
            if larger and smaller:
                got = f"{words} of {larger} at stride {a:.10g} and {smaller} at stride {b:.10g}"
                shapes.require(3 * (larger - 2) * a <= 4 * (smaller + 2) * b, _RULE, got)

    sizes = [shapes.of(*own[1:3]) for own in maps]
    if len(maps) > 1 and any(map(tf.is_tensor, tf.nest.flatten(sizes))):
        sides, column = tf.cast(sizes, tf.float32), [[stride] for stride in strides]  # [L, 2]
        most = (sides + 2) * column + tf.cast(tf.equal(sides, 0), tf.float32) * 2.0**100
        fits = 3 * tf.reduce_max((sides - 2) * column, 0) <= 4 * tf.reduce_min(most, 0)
        shapes.require(tf.reduce_all(fits), _RULE, sizes)
