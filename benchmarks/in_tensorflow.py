"""Times our functions, and what TensorFlow users write without them."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

import tf_roi_ops
from benchmarks.timing import Times, best_of, milliseconds
from benchmarks.workloads import WORKLOADS, Workload


def time_function(
    function: Callable[..., Any],
    inputs: dict[str, Any],
    xla: bool = False,
    wrt: tuple[str, ...] = ("features",),
) -> Times:
    """Times a whole `tf.function` call, allocation included."""
    inputs = tf.nest.map_structure(tf.convert_to_tensor, inputs)

    def train(upstream: tf.Tensor, **inputs: Any) -> Any:
        sources = [inputs[name] for name in wrt]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            values = tf.nest.flatten(function(**inputs))[0]
        return values, tape.gradient(values, sources, upstream)

    compiled = partial(tf.function, autograph=False, jit_compile=xla)
    forward = partial(compiled(lambda **inputs: function(**inputs)), **inputs)
    if "features" not in inputs:
        return Times(milliseconds(forward))
    upstream = tf.ones_like(tf.nest.flatten(forward())[0])
    return Times(milliseconds(forward), milliseconds(partial(compiled(train), upstream, **inputs)))


def time_in_sequence(function: Callable[..., Any], work: Workload, xla: bool = False) -> Times:
    """One call's share. Its inputs are captured, as a model's do not pass through Python."""
    if not work.later_inputs:
        return time_function(function, work.inputs, xla)
    calls = tf.nest.map_structure(tf.constant, [work.inputs, *work.later_inputs])

    def in_sequence() -> list[Any]:
        results: list[Any] = []
        for inputs in calls:
            with tf.control_dependencies(results[-1:]):
                results.append(tf.nest.flatten(function(**inputs))[0])
        return results

    return Times(time_function(in_sequence, {}, xla).forward / len(calls))


WAYS = ("XLA", "layer", "portable ops")  # Beside the plain call of a function.


def as_layer(work: Workload) -> Callable[..., Any]:
    names = {name.lower(): name for name in tf_roi_ops.layers.__all__}
    return getattr(tf_roi_ops.layers, names[work.function.replace("_", "")])(**work.options)


def ours(work: Workload, way: str = "") -> Times:
    """`way` may be one of `WAYS`."""
    function = partial(getattr(tf_roi_ops, work.function), **work.options)
    with tf_roi_ops.portable() if way == "portable ops" else contextlib.nullcontext():
        return _time_call(as_layer(work) if way == "layer" else function, work, way == "XLA")


def _time_call(function: Callable[..., Any], work: Workload, xla: bool) -> Times:
    if not work.trains:
        return time_in_sequence(function, work, xla)
    features = tf.nest.map_structure(lambda x: tf.cast(x, work.dtype), work.inputs["features"])
    return time_function(function, work.inputs | {"features": features}, xla, work.differentiable)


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


def suppress_classes(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    max_output_size: int,
    score_threshold: float,
    method: str = "hard",
) -> Any:
    if method == "gaussian":
        return tf.image.non_max_suppression_with_scores(
            boxes[0], scores[0, :, 0], max_output_size, 1.0, score_threshold, soft_nms_sigma=0.25
        )
    boxes = boxes if boxes.shape.rank == 4 else boxes[:, :, None]
    return tf.image.combined_non_max_suppression(
        boxes, scores, max_output_size, max_output_size, 0.5, score_threshold, clip_boxes=False
    )


def gather_corners(
    read: Callable[[tf.Tensor], tf.Tensor], size: Any, points: tf.Tensor, weights: Any = 1.0
) -> tf.Tensor:
    """Bilinear reads at points from 0 to 1. `read` gathers pixels by their `y * W + x`."""
    (height, width), total = size, 0.0
    x, y = tf.unstack(points * (width, height) - 0.5, axis=-1)
    for row in (tf.floor(y), tf.floor(y) + 1):
        for column in (tf.floor(x), tf.floor(x) + 1):
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            share = tf.where(inside, weights * (1 - abs(y - row)) * (1 - abs(x - column)), 0.0)
            cell = tf.where(inside, tf.cast(row * width + column, tf.int32), 0)
            total += read(cell) * share[..., None]
    return total


def warp(features: tf.Tensor, grid: tf.Tensor, weights: Any = 1.0) -> tf.Tensor:
    """For `[B, H, W, D]` and a `[B, ..., 2]` grid from 0 to 1."""
    pixels = tf.reshape(features, [features.shape[0], -1, features.shape[3]])
    read = partial(tf.gather, pixels, batch_dims=1)
    return gather_corners(read, features.shape[1:3], grid, weights)


def attend_by_planes(features: list[tf.Tensor], points: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """For one image. Each head becomes an image."""
    queries, heads = points.shape[1:3]
    points, weights = (
        tf.transpose(points[0], [2, 1, 0, 3, 4]),
        tf.transpose(weights[0], [2, 1, 0, 3]),
    )
    total = 0.0
    for level, x in enumerate(features):
        planes = tf.transpose(tf.reshape(x, [*x.shape[1:3], heads, -1]), [2, 0, 1, 3])
        total += tf.reduce_sum(warp(planes, points[level], weights[level]), 2)
    return tf.reshape(tf.transpose(total, [1, 0, 2]), [1, queries, -1])


def attend_by_rows(features: list[tf.Tensor], points: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """For one image. It gathers rows of `[pixels * heads, depth]` from each map as that lies."""
    queries, heads = points.shape[1:3]

    def read(x: tf.Tensor, cells: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(x, [-1, x.shape[3] // heads])
        return tf.gather(rows, cells * heads + tf.range(heads)[:, None])

    total = 0.0
    for level, x in enumerate(features):
        own = points[0, :, :, level], weights[0, :, :, level]
        total += tf.reduce_sum(gather_corners(partial(read, x), x.shape[1:3], *own), 2)
    return tf.reshape(total, [1, queries, -1])


# The ways to write each function. A peer's time is that of the quickest, for each pass.
BY_GATHERS: dict[str, list[Callable[..., tf.Tensor]]] = {
    "grid_sample": [lambda features, grid: warp(features, (grid + 1) / 2)],
    "deformable_attention": [attend_by_planes, attend_by_rows],
}


def peers(work: Workload) -> dict[str, Times]:
    options = work.options
    if work.is_rotated:
        return {"our `align_box`": ours(WORKLOADS["align_box"]())} if work.trains else {}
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
    if work.function in BY_GATHERS and not options:
        time = partial(time_function, inputs=work.inputs, xla=True, wrt=work.differentiable)
        return best_of([{"TensorFlow with XLA": time(way)} for way in BY_GATHERS[work.function]])
    if work.function == "box_iou":
        return {"TensorFlow with XLA": time_in_sequence(iou_matrix, work, xla=True)}
    if work.function == "match_boxes":
        ways = [time_function(partial(best_targets, axis=k), work.inputs, xla=True) for k in (0, 1)]
        return {"TensorFlow with XLA": min(ways)}
    if work.function == "nms":
        return {
            "TensorFlow": time_in_sequence(partial(tf.image.non_max_suppression, **options), work)
        }
    if work.function == "multiclass_nms":
        return {"TensorFlow": time_in_sequence(partial(suppress_classes, **options), work)}
    if work.function == "max_pool_with_mask":
        size = options["pool_size"]
        return {
            "TensorFlow": time_function(
                lambda features: tf.nn.max_pool_with_argmax(features, size, size, "VALID"),
                work.inputs,
            )
        }
    return {}
