"""Times `nms` as it keeps nearly all of ever more scattered boxes."""

from functools import partial

import numpy as np
import tensorflow as tf

import tf_roi_ops
from benchmarks.timing import ROUNDS, milliseconds


def main() -> None:
    tf.config.set_visible_devices([], "GPU")
    print("| Boxes | Kept | ms |\n| ---: | ---: | ---: |")
    for count in (20_000, 40_000, 200_000, 400_000, 2_000_000):
        rng = np.random.default_rng(0)
        corners = rng.uniform(0, 40 * count**0.5, (count, 2))
        boxes = tf.constant(
            np.hstack([corners, corners + rng.uniform(8, 32, (count, 2))]), "float32"
        )
        run = partial(tf_roi_ops.nms, boxes, tf.constant(rng.random(count, np.float32)), count)
        time = min(milliseconds(run) for _ in range(ROUNDS))
        print(f"| {count:,} | {run().count:,} | {time:.1f} |")


if __name__ == "__main__":
    main()
