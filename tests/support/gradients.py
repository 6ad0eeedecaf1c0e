"""Checks of gradients against finite differences, in float64."""

from functools import partial

import numpy as np
import tensorflow as tf

from tests.support.through_tensorflow import in_mode


def random(*shape):
    return tf.constant(np.random.default_rng(shape).standard_normal(shape))


def gradient_of_squares(function, x, *others):
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(function(x, *others) ** 2)
    return tape.gradient(loss, x)


def tangent_of(function, x, direction):
    with tf.autodiff.ForwardAccumulator(x, direction) as accumulator:
        result = function(x)
    return accumulator.jvp(result)


class GradientTestCase(tf.test.TestCase):
    def check(self, function, *inputs):
        theoretical, numerical = tf.test.compute_gradient(function, inputs, delta=1e-6)
        self.assertTrue(all(np.abs(jacobian).max() > 0 for jacobian in numerical))
        self.assertAllClose(theoretical, numerical, rtol=1e-6, atol=1e-6)

    def check_each(self, functions, features):
        for name, function in functions.items():
            with self.subTest(name):
                self.check(function, features)

    def check_second_order(self, functions, features):
        for name, function in functions.items():
            with self.subTest(name):
                first = tf.function(partial(gradient_of_squares, function), autograph=False)
                self.check(first, features)

    def check_third_order(self, function, features):
        self.check(partial(gradient_of_squares, partial(gradient_of_squares, function)), features)

    def check_penalty(self, first, *inputs, modes=("eager", "xla")):
        """The gradients of a penalty on the gradient `first`, by each input."""

        def penalty(*inputs):
            return tf.reduce_sum(tf.sin(first(*inputs) + 1))

        def gradients(*inputs):
            with tf.GradientTape() as tape:
                tape.watch(inputs)
                value = penalty(*inputs)
            return tape.gradient(value, inputs)

        inputs = list(map(tf.constant, inputs))
        found = [in_mode(gradients, mode)(*inputs) for mode in modes]
        for k, x in enumerate(inputs):
            step = random(*x.shape) * 1e-6
            ahead, behind = (penalty(*inputs[:k], x + d, *inputs[k + 1 :]) for d in (step, -step))
            self.assertGreater(abs(ahead - behind), 1e-10)
            for gradient in found:
                self.assertAllClose(
                    tf.reduce_sum(gradient[k] * step), (ahead - behind) / 2, 1e-5, 0
                )

    def check_forward_mode(self, function, x, modes=("eager", "xla")):
        direction = random(*x.shape)
        expected = (function(x + direction * 1e-6) - function(x - direction * 1e-6)) / 2e-6
        for mode in modes:
            with self.subTest(mode=mode):
                tangent = in_mode(partial(tangent_of, function), mode)
                self.assertAllClose(tangent(tf.constant(x), direction), expected)


def gradient_of_a_tenth(function, features):
    with tf.GradientTape() as tape:
        tape.watch(features)
        result = 0.1 * function(features)
    return tape.gradient(result, features).numpy()
