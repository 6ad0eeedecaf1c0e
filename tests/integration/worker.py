"""Computes one step's gradients under a distribution strategy, and saves them.

python -m tests.integration.worker single|mirrored|workers OUTPUT.npz
"""

import sys

import keras
import numpy as np
import tensorflow as tf

from tests.support.models import every_layer, sample_inputs, training_loss


def make_strategy(kind):
    if kind == "workers":
        return tf.distribute.MultiWorkerMirroredStrategy()
    if kind == "mirrored":
        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    return tf.distribute.get_strategy()


def main(kind, path):
    tf.config.set_visible_devices([], "GPU")
    tf.config.experimental.enable_op_determinism()
    strategy = make_strategy(kind)
    with strategy.scope():
        keras.utils.set_random_seed(0)
        model = every_layer()

    def gradients_of(inputs):
        with tf.GradientTape() as tape:
            loss = training_loss(model(inputs))
        return tape.gradient(loss, model.trainable_weights)

    @tf.function
    def step(inputs):
        return [strategy.reduce("SUM", x, axis=None) for x in strategy.run(gradients_of, (inputs,))]

    # In the second step, one of the two replicas has no boxes.
    results = []
    for counts in [(5, 3), (4, 0)]:
        shares = [sample_inputs(2, 9 + k, 11, count) for k, count in enumerate(counts)]
        shares = tf.nest.map_structure(tf.constant, shares)
        if kind == "single":
            results += [a + b for a, b in zip(*map(step, shares), strict=True)]
        else:
            results += step(
                strategy.experimental_distribute_values_from_function(
                    lambda context, shares=shares: shares[context.replica_id_in_sync_group]
                )
            )
    np.savez(path, *results)


if __name__ == "__main__":
    main(*sys.argv[1:])
