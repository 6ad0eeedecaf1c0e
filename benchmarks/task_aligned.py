"""Times `match_task_aligned` beside the usual code on padded `[B, T, A]` tensors, under XLA.

python -m benchmarks.task_aligned
"""

import math
from functools import partial

import numpy as np
import tensorflow as tf

from benchmarks.timing import THREADS, milliseconds
from benchmarks.workloads import proposals
from tf_roi_ops import match_task_aligned

IMAGES, SIDE, STRIDES, CLASSES, TARGETS = 16, 640, (8, 16, 32), 80, 100


def ciou(a: list[tf.Tensor], b: list[tf.Tensor]) -> tf.Tensor:
    (wa, ha), (wb, hb) = ((x[2] - x[0], x[3] - x[1] + 1e-9) for x in (a, b))
    inner = [tf.nn.relu(tf.minimum(a[k + 2], b[k + 2]) - tf.maximum(a[k], b[k])) for k in (0, 1)]
    outer = [tf.maximum(a[k + 2], b[k + 2]) - tf.minimum(a[k], b[k]) for k in (0, 1)]
    shift = [(a[k] + a[k + 2] - b[k] - b[k + 2]) / 2 for k in (0, 1)]
    iou = inner[0] * inner[1] / (wa * ha + wb * hb - inner[0] * inner[1])
    aspect = 4 / math.pi**2 * (tf.atan(wa / ha) - tf.atan(wb / hb)) ** 2
    distance = (shift[0] ** 2 + shift[1] ** 2) / (outer[0] ** 2 + outer[1] ** 2)
    return iou - distance - aspect**2 / (1 + 1e-9 - iou + aspect)


def padded(
    boxes: tf.Tensor, scores: tf.Tensor, points: tf.Tensor, targets: tf.Tensor, classes: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The same rules on all pairs at once. A threshold picks the ten best, as that is quickest."""
    true = tf.unstack(targets[:, :, None], axis=-1)
    x, y = tf.unstack(points, axis=-1)
    inside = (x > true[0]) & (y > true[1]) & (x < true[2]) & (y < true[3])
    overlap = tf.where(inside, tf.nn.relu(ciou(true, tf.unstack(boxes[:, None], axis=-1))), 0.0)
    score = tf.gather(tf.transpose(scores, [0, 2, 1]), tf.maximum(classes, 0), batch_dims=1)
    metric = tf.sqrt(score) * tf.square(overlap * overlap * overlap)
    picked = (metric > 0) & (metric >= tf.math.top_k(metric, 10).values[..., -1:])
    picks = tf.reduce_sum(tf.cast(picked, tf.int32), 1)
    indices = tf.argmax(tf.where(picks[:, None] > 1, overlap, tf.cast(picked, tf.float32)), 1)
    indices = tf.where(picks > 0, tf.cast(indices, tf.int32), -1)
    owns = tf.one_hot(indices, TARGETS, axis=1)
    best_overlap, best_metric = (tf.reduce_max(owns * v, 2, True) for v in (overlap, metric))
    return indices, tf.reduce_max(owns * metric * best_overlap / (best_metric + 1e-9), 1)


def workload(real: int) -> list[tf.Tensor]:
    rng = np.random.default_rng(0)
    grids = [(np.indices((SIDE // s,) * 2).reshape(2, -1).T[:, ::-1] + 0.5) * s for s in STRIDES]
    points = np.concatenate(grids)
    reach = rng.uniform(4, 100, (2, IMAGES, len(points), 2))
    boxes = np.concatenate([points - reach[0], points + reach[1]], -1)
    targets = np.stack([proposals(rng, TARGETS, (SIDE, SIDE)) for _ in range(IMAGES)])
    classes = rng.integers(CLASSES, size=(IMAGES, TARGETS))
    targets[:, real:], classes[:, real:] = 0, -1
    scores = rng.random((IMAGES, len(points), CLASSES))
    return [
        *(tf.constant(x, tf.float32) for x in (boxes, scores, points, targets)),
        tf.constant(classes),
    ]


def main() -> None:
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    ways = [tf.function(way, jit_compile=True) for way in (match_task_aligned, padded)]
    for real in (7, TARGETS):
        runs = [partial(way, *workload(real)) for way in ways]
        own, other = (run()[0].numpy() for run in runs)
        ours, theirs = np.min([list(map(milliseconds, runs)) for _ in range(3)], 0)
        print(
            f"{real} real targets: {ours:.1f} ms, padded {theirs:.1f} ms: {theirs / ours:.1f}x. "
            f"Of {np.sum(own >= 0)} matches, {np.sum(own != other)} differ."
        )


if __name__ == "__main__":
    main()
