"""Times our functions, and what TensorFlow users write without them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

import tf_roi_ops
from benchmarks.timing import Times, milliseconds
from benchmarks.workloads import Workload


def time_function(function: Callable[..., Any], inputs: dict[str, Any], xla: bool = False) -> Times:
    """Times a whole `tf.function` call, allocation included."""
    inputs = tf.nest.map_structure(tf.convert_to_tensor, inputs)

    def train(upstream: tf.Tensor, **inputs: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(inputs["features"])
            values = tf.nest.flatten(function(**inputs))[0]
        return values, tape.gradient(values, inputs["features"], upstream)

    compiled = partial(tf.function, autograph=False, jit_compile=xla)
    forward = partial(compiled(lambda **inputs: function(**inputs)), **inputs)
    if "features" not in inputs:
        return Times(milliseconds(forward))
    upstream = tf.ones_like(tf.nest.flatten(forward())[0])
    return Times(milliseconds(forward), milliseconds(partial(compiled(train), upstream, **inputs)))


def ours(work: Workload, xla: bool = False) -> Times:
    inputs = dict(work.inputs)
    if work.trains:
        inputs["features"] = tf.nest.map_structure(
            lambda x: tf.cast(x, work.dtype), inputs["features"]
        )
    return time_function(partial(getattr(tf_roi_ops, work.function), **work.options), inputs, xla)


def crop_and_resize(
    features: tf.Tensor, boxes: tf.Tensor, indices: tf.Tensor, scale: float, size: int, ratio: int
) -> tf.Tensor:
    """RoIAlign from TensorFlow's own ops: crop all samples, then average those of each bin."""
    near, far = tf.split(tf.gather(boxes, [1, 0, 3, 2], axis=1) * scale - 0.5, 2, axis=1)
    inset = (far - near) / (2 * size * ratio)
    last_pixel = tf.cast(tf.shape(features)[1:3] - 1, boxes.dtype)
    windows = tf.concat([(near + inset) / last_pixel, (far - inset) / last_pixel], axis=1)
    samples = tf.image.crop_and_resize(features, windows, indices, [size * ratio] * 2)
    return tf.nn.avg_pool2d(samples, ratio, ratio, "VALID") if ratio > 1 else samples


def iou_matrix(boxes1: tf.Tensor, boxes2: tf.Tensor) -> tf.Tensor:
    a, b = tf.unstack(boxes1[:, None], axis=-1), tf.unstack(boxes2[None], axis=-1)
    width, height = (
        tf.nn.relu(tf.minimum(a[k + 2], b[k + 2]) - tf.maximum(a[k], b[k])) for k in (0, 1)
    )
    areas = [(x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in (a, b)]
    return width * height / (areas[0] + areas[1] - width * height)


def best_targets(boxes: tf.Tensor, targets: tf.Tensor, axis: int) -> Any:
    matrix = iou_matrix(boxes, targets) if axis else iou_matrix(targets, boxes)
    return tf.argmax(matrix, axis, tf.int32), tf.reduce_max(matrix, axis)


def peers(work: Workload) -> dict[str, Times]:
    options = work.options
    if work.function.endswith("roi_align") and options["sampling_ratio"] > 0:
        levels = work.by_level()

        def pool(features: list[tf.Tensor]) -> tf.Tensor:
            sizes = options["output_size"], options["sampling_ratio"]
            crops = [
                crop_and_resize(x, *level[1:], *sizes)
                for x, level in zip(features, levels, strict=True)
            ]
            return tf.concat(crops, 0)

        return {
            "crop_and_resize": time_function(pool, {"features": [level[0] for level in levels]})
        }
    if work.function == "box_iou":
        return {"TensorFlow with XLA": time_function(iou_matrix, work.inputs, xla=True)}
    if work.function == "match_boxes":
        ways = [time_function(partial(best_targets, axis=k), work.inputs, xla=True) for k in (0, 1)]
        return {"TensorFlow with XLA": min(ways)}
    if work.function == "nms":
        return {
            "TensorFlow": time_function(
                partial(tf.image.non_max_suppression, **options), work.inputs
            )
        }
    if work.function == "max_pool_with_mask":
        size = options["pool_size"]
        return {
            "TensorFlow": time_function(
                lambda features: tf.nn.max_pool_with_argmax(features, size, size, "VALID"),
                work.inputs,
            )
        }
    return {}
