"""A scatter that keeps the maximum, in the form that each runtime has."""

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.loops import Length, loop
from tf_roi_ops._core.onnx_markers import marker


def segment_max(values: tf.Tensor, segments: tf.Tensor, count: Length) -> tf.Tensor:
    """The maximum of 0 and the `values` of each of `count` segments. Segment `count` is dropped.

    Where the target has no loops, the values must rise.
    """
    target = context.target()
    if not target.onnx_opset:  # LiteRT has no scatter with a maximum.
        return tf.maximum(tf.math.unsorted_segment_max(values, segments, count + 1), 0)[:count]
    none = tf.zeros([count + 1], values.dtype)
    if target.onnx_opset >= 18 and target.has_loops:
        return tf.tensor_scatter_nd_max(none, tf.expand_dims(segments, 1), values)[:count]

    # Older opsets and TensorRT have no scatter with a reduction. ONNX Runtime and OpenVINO write in
    # order, so the last value stays. As ONNX does not promise that, an exact file repeats the
    # scatter for any value that has lost to a lower one.
    def scatter(found: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        return marker("ScatterElements", [found, places, values], {}, found.shape, values.dtype)

    def has_lost(found: tf.Tensor) -> tf.Tensor:
        return (tf.gather(found, segments) < values) & (segments < count)

    if not target.has_loops:
        return scatter(none, segments)[:count]
    return loop(
        lambda _, found: tf.reduce_any(tf.concat([has_lost(found), [False]], 0)),
        lambda _, found: scatter(found, tf.where(has_lost(found), segments, count)),
        scatter(none, segments),
    )[:count]
