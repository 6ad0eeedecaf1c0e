"""Times eager calls on a tiny input, where Python and TensorFlow's dispatch are all the cost."""

from functools import partial

import tensorflow as tf

import tf_roi_ops
from benchmarks.timing import ROUNDS, milliseconds


def main() -> None:
    features, boxes, indices = tf.ones([1, 8, 8, 4]), tf.ones([3, 4]), tf.zeros([3], tf.int32)
    align = partial(tf_roi_ops.roi_align, features, output_size=2)
    calls = {
        "crop_and_resize": partial(tf.image.crop_and_resize, features, boxes, indices, [2, 2]),
        "roi_align with batch_indices": partial(align, boxes, batch_indices=indices),
        "roi_align for one image": partial(align, boxes),
        "roi_align of [N, K, 4]": partial(align, boxes[None]),
    }
    rounds = [list(map(milliseconds, calls.values())) for _ in range(ROUNDS)]
    for name, *times in zip(calls, *rounds, strict=True):
        print(f"{name:<30}{min(times):.3f} ms")


if __name__ == "__main__":
    main()
