"""The time that no kernel can do much better than: reading the inputs and writing the results."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

import tf_roi_ops
from benchmarks.timing import THREADS, Times, milliseconds
from benchmarks.workloads import Workload


def bytes_of(tensors: Any) -> int:
    return sum(math.prod(x.shape) * tf.as_dtype(x.dtype).size for x in tf.nest.flatten(tensors))


def time_traffic(read: int, written: int) -> float:
    """On all threads, and in memory that is already mapped."""
    shares = [[np.ones(n // THREADS, np.uint8) for n in (read, written)] for _ in range(THREADS)]

    def move(share: list[np.ndarray]) -> None:
        share[0].max()
        share[1].fill(1)

    with ThreadPoolExecutor(THREADS) as threads:
        return milliseconds(lambda: list(threads.map(move, shares)))


def limit(work: Workload) -> Times:
    inputs = tf.nest.map_structure(tf.convert_to_tensor, work.inputs)
    results = getattr(tf_roi_ops, work.function)(**inputs, **work.options)
    read, written = bytes_of(inputs), bytes_of(results)
    # The gradient reads as much as the forward pass wrote, and the other way round.
    train = time_traffic(read + written, written + read) if work.trains else None
    return Times(time_traffic(read, written), train)
