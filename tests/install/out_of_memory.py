"""Runs an op out of scratch memory under XLA, and prints the error. .ci/wheel runs it too."""

import resource
from pathlib import Path

import tensorflow as tf

import tf_roi_ops


@tf.function(jit_compile=True)
def pool(boxes):
    features = tf.ones([1, 2, 2, 1])
    return tf_roi_ops.roi_align(features, boxes, 1, box_format="rotated_degrees_cw")


with tf.device("CPU:0"):
    boxes = tf.zeros([2_000_000, 5])  # To place them takes over 200 MB.
    pool(boxes)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 150 * 2**20, resource.RLIM_INFINITY))
    try:
        pool(boxes)
    except tf.errors.ResourceExhaustedError as error:
        print(error.message)
