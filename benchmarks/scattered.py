"""Times NMS as it keeps nearly all of ever more boxes, to show how its time grows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

import tf_roi_ops
from benchmarks.timing import ROUNDS, milliseconds

Call = Callable[[], Any]


def scores_of(count: int) -> tf.Tensor:
    return tf.constant(np.random.default_rng(1).random(count, np.float32))


def scattered(count: int) -> Call:
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 40 * count**0.5, (count, 2))
    boxes = tf.constant(np.hstack([corners, corners + rng.uniform(8, 32, (count, 2))]), "float32")
    return partial(tf_roi_ops.nms, boxes, scores_of(count), count)


def diagonal(count: int) -> Call:
    """Side by side at 45 degrees. None touches another, but all their bounding boxes overlap."""
    step = np.arange(count)[:, None] * (1, -1, 0, 0, 0)
    boxes = tf.constant(np.add(step, (0, count, 4 * count, 1, 45)), "float32")
    return partial(tf_roi_ops.nms, boxes, scores_of(count), count, box_format="rotated_degrees_cw")


def crossing(count: int) -> Call:
    """Half are rows and half are columns, so each lowers the scores of half of the others."""
    side = count // 2
    rows = np.arange(side)[:, None] * (0, 1, 0, 1) + (0, 0, side, 1)
    boxes = tf.constant(np.vstack([rows, rows[:, [1, 0, 3, 2]]]), "float32")
    scores = scores_of(count)[:, None]
    return partial(tf_roi_ops.multiclass_nms, boxes, scores, count, method="gaussian")


CASES = {
    "Scattered": (scattered, (20_000, 200_000, 2_000_000)),
    "Thin, rotated and parallel": (diagonal, (1_000, 10_000, 100_000)),
    "Thin and crossing, `gaussian`": (crossing, (2_000, 20_000)),
}


def main() -> None:
    tf.config.set_visible_devices([], "GPU")
    print("| Boxes | Count | Kept | ms |\n| --- | ---: | ---: | ---: |")
    for name, (call_of, counts) in CASES.items():
        for count in counts:
            run = call_of(count)
            time = min(milliseconds(run) for _ in range(ROUNDS))
            print(f"| {name} | {count:,} | {run().count:,} | {time:.1f} |")


if __name__ == "__main__":
    main()
