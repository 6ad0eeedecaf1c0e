"""Times one training step of a Deformable DETR's encoder, decoder and loss, at a real size.

python -m benchmarks.detr_step

One side runs on our ops, all under XLA. The other is what a TensorFlow user writes without them:
attention from gathers, in two ways, and SciPy's matching on the host. XLA cannot compile that
call, so it compiles the whole transformer and leaves the loss outside.
"""

import contextlib
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import keras
import numpy as np
import tensorflow as tf
from scipy.optimize import linear_sum_assignment

import tf_roi_ops
from benchmarks.in_tensorflow import BY_GATHERS
from benchmarks.timing import THREADS, in_new_process
from benchmarks.workloads import proposals
from examples.detr import model, transformer

SIZE, LEVELS, TARGETS = (640, 640), (8, 16, 32, 64), 20


def assign_on_host(costs: tf.Tensor, valid: tf.Tensor) -> tf_roi_ops.Assignment:
    def solve(costs: np.ndarray, valid: np.ndarray) -> np.ndarray:
        indices = np.full(costs.shape[:3], -1, np.int32)
        for image, layer in np.ndindex(*costs.shape[:2]):
            queries, targets = linear_sum_assignment(costs[image, layer][:, valid[image, 0]])
            indices[image, layer, queries] = targets
        return indices

    indices = tf.numpy_function(solve, [costs, valid], tf.int32)
    return tf_roi_ops.Assignment(tf.ensure_shape(indices, costs.shape[:3]), None)


def time_step(attend: Callable[..., tf.Tensor] | None) -> None:
    """On our ops, or with `attend` in plain TensorFlow."""
    on_our_ops = attend is None
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    maps = [
        tf.constant(rng.standard_normal((1, SIZE[0] // s, SIZE[1] // s, 256), "f")) for s in LEVELS
    ]
    targets, labels = tf.constant(proposals(rng, TARGETS, SIZE)[None]), tf.range(TARGETS)[None]
    network: Any = transformer.Transformer(
        80, len(LEVELS), width=256, heads=8, depths=(6, 6), queries=300
    )
    network(maps, size=SIZE)
    optimizer = keras.optimizers.AdamW(1e-4)
    optimizer.build(network.trainable_weights)
    forward = partial(network, size=SIZE)

    def step(maps: list[tf.Tensor]) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.add_n(model.transformer_losses(forward(maps), targets, labels))
        optimizer.apply(tape.gradient(loss, network.trainable_weights), network.trainable_weights)
        return loss

    run = partial(tf.function(step, jit_compile=on_our_ops), maps)
    with contextlib.ExitStack() as plain:
        if not on_our_ops:
            forward = tf.function(forward, jit_compile=True)
            plain.enter_context(tf_roi_ops.portable())
            plain.enter_context(mock.patch.object(transformer, "deformable_attention", attend))
            plain.enter_context(mock.patch.object(model, "linear_assignment", assign_on_host))
        loss = float(run())
    seconds = min(timeit.repeat(run, number=1, repeat=3))
    side = "Our ops" if attend is None else f"Plain TensorFlow, {attend.__name__}"
    print(f"{side}: {seconds:.2f} s. First loss {loss:.4f}.")


if __name__ == "__main__":
    for way in (None, *BY_GATHERS["deformable_attention"]):
        in_new_process(time_step, way)
