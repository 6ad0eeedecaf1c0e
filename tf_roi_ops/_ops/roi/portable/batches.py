"""Pools boxes in batches of similar size, for LiteRT.

All boxes of a loop run to the trip count of the largest. Where that depends on the boxes, sorting
them into batches spares the small ones most of the iterations, and a batch stays in the cache.
"""

from collections.abc import Callable, Sequence

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arithmetic import columns_of, select
from tf_roi_ops._core.loops import Length, loop
from tf_roi_ops._ops.roi.options import RoiOptions, SampledOptions
from tf_roi_ops._ops.roi.portable.placement import level_of

BATCHES = 6


def helps(boxes: tf.Tensor, options: RoiOptions) -> bool:
    has_fixed_taps = isinstance(options, SampledOptions) and options.sampling_ratio > 0
    is_few = boxes.shape[0] is not None and boxes.shape[0] < 2 * BATCHES
    gains_little = context.target().has_quick_gathers or has_fixed_taps or is_few
    return not (gains_little or options.return_argmax or options.is_rotated)


def pool_in_batches(
    pool: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    boxes: tf.Tensor,
    batch_indices: tf.Tensor,
    shape: Sequence[Length],
    options: RoiOptions,
) -> tf.Tensor:
    """The result of `pool(boxes, batch_indices)`, which has `shape`."""
    count, size = shape[0], shape[0] // BATCHES + 1
    x1, y1, x2, y2 = columns_of(boxes)
    scale = tf.gather(tf.constant(options.scales, boxes.dtype), level_of([x1, y1, x2, y2], options))
    height, width = options.output_size
    taps = (tf.abs(y2 - y1) * (scale / height) + 2) * (tf.abs(x2 - x1) * (scale / width) + 2)
    # The batches are filled up with padding, which sorts last.
    spare = size * BATCHES - count
    taps = tf.pad(
        tf.cast(select(taps < 2.0**30, taps, 0), tf.int32), [[0, spare]], constant_values=-1
    )
    order = tf.math.top_k(taps, size * BATCHES).indices
    boxes = tf.pad(boxes, [[0, spare], [0, 0]])
    batch_indices = tf.pad(batch_indices + 1, [[0, spare]]) - 1
    batches = tf.reshape(order, [BATCHES, size])

    def append(k: tf.Tensor, done: tf.Tensor) -> tf.Tensor:
        rows = tf.gather(batches, k)
        pooled = pool(tf.gather(boxes, rows), tf.gather(batch_indices, rows))
        # A loop's state must keep its shape. LiteRT's gather is far quicker than its slice.
        return tf.concat([tf.gather(done, tf.range(size, size * BATCHES)), pooled], 0)

    # Any value will do that depends on the input, so that the file does not store the tensor.
    start = tf.fill([size * BATCHES, *shape[1:]], tf.cast(taps[0], boxes.dtype))
    in_order = loop(lambda k, _: k < BATCHES, append, start)
    places = tf.math.top_k(-order, size * BATCHES).indices  # The inverse of the permutation.
    return tf.gather(in_order, places[:count])
