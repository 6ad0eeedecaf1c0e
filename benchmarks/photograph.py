"""Cuts two faces out of a 12-megapixel uint8 photograph, beside crop_and_resize."""

from functools import partial

import numpy as np
import tensorflow as tf

import tf_roi_ops
from benchmarks.memory import peak_megabytes
from benchmarks.timing import THREADS, milliseconds

SIZE = (224, 224)
FACES = np.array([(200, 300, 1400, 1900), (2000, 500, 3800, 2600)], np.float32)


def main() -> None:
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    photograph = tf.constant(
        np.random.default_rng(0).integers(0, 256, (1, 3000, 4000, 3), np.uint8)
    )
    shares = FACES[:, [1, 0, 3, 2]] / np.array([3000, 4000] * 2, np.float32)
    functions = {
        "roi_align": lambda x: tf_roi_ops.roi_align(x, FACES, SIZE, sampling_ratio=1),
        "crop_and_resize": lambda x: tf.image.crop_and_resize(x, shares, [0, 0], SIZE),
    }
    functions["roi_align"](photograph[:, :8, :8])  # Loads the code and starts the threads.
    memory = peak_megabytes(partial(functions["roi_align"], photograph))
    print(f"roi_align holds {memory:.1f} MB beyond its inputs and results")
    runs = {name: partial(tf.function(call), photograph) for name, call in functions.items()}
    rounds = [{name: milliseconds(run) for name, run in runs.items()} for _ in range(9)]
    for name in runs:
        print(f"{name:<16}{min(times[name] for times in rounds):6.2f} ms")


if __name__ == "__main__":
    main()
