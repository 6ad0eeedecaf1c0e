"""Seeded random shapes, attributes and values, some of them hostile."""

import math
import random

import numpy as np

from tests.harness.client import Typed
from tests.support.inputs import DTYPES, ROTATED_FORMATS

SMALL_REALS = [0, -0.0, -1, 0.5, 1e-45, 1e-30]
HUGE_REALS = [2**24, -(2**24), 2**24 + 2, 2**31, 1e19, -3e38, math.inf, -math.inf]
HOSTILE_REALS = [*SMALL_REALS, *HUGE_REALS, math.nan]
HOSTILE_INTEGERS = [-(2**63), -(2**31), -2, -1, 0, 16384, 16385, 2**31 - 1, 2**31, 2**63 - 1]
MOST_ELEMENTS = 20_000


class TooLargeError(Exception):
    """A round has drawn a tensor that would take too long."""


class Generator:
    def __init__(self, seed):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def feature_type(self):
        return self.pick(*DTYPES)

    def box_type(self):
        return self.pick("float32", "float64")

    def box_format(self):
        """And how many numbers its boxes have."""
        return (self.pick(*ROTATED_FORMATS), 5) if self.chance(0.35) else ("xyxy", 4)

    def length(self):
        return self.pick(0, 17, 33, 70, 300) if self.chance(0.15) else self.random.randint(1, 7)

    def lengths(self, count):
        """Of a small tensor, or of an empty one with a huge side."""
        shape = [self.length() for _ in range(count)]
        if math.prod(max(n, 1) for n in shape) > MOST_ELEMENTS:
            return self.lengths(count)
        if count > 1 and self.chance(0.03):
            empty, huge = self.random.sample(range(count), 2)
            shape[empty], shape[huge] = 0, self.pick(2**16, 2**31 - 1, 2**40)
        return shape

    def tensor(self, shape, dtype, low=-3, high=12):
        if math.prod(shape) > 20 * MOST_ELEMENTS or math.prod(filter(None, shape)) > 2**58:
            raise TooLargeError
        if dtype == "bool":  # Any byte but 0 is true.
            true = self.pick(1, 255, self.rng.integers(1, 256, shape))
            return Typed(
                np.array((self.rng.random(shape) < 0.5) * true, np.uint8).view(bool), dtype
            )
        if dtype.startswith("int"):
            high = min(high, 2**31)
            array = self.rng.integers(low, max(high, low + 1), shape)
            hostile = [*HOSTILE_INTEGERS, high]
        else:
            array, hostile = self.rng.uniform(low, high, shape), HOSTILE_REALS
            if self.chance(0.3):
                array = np.asarray(array.round() * self.pick(1, 1, 0.5, 1e3, 1e6))
        if array.size and self.chance(0.3):
            places = self.rng.integers(array.size, size=self.pick(1, 3, array.size))
            array.flat[places] = self.rng.choice(hostile, len(places))
        return Typed(array.astype("float32" if dtype == "bfloat16" else dtype), dtype)

    def box_lists(self, real, numbers):
        images, first = self.lengths(2)
        shapes = (
            [images] * self.chance(0.5) + [count, numbers] for count in (first, self.length())
        )
        return [self.tensor(shape, real) for shape in shapes]

    def size(self):
        size = [self.random.randint(1, 4), self.pick(1, 2, 3, 9, 20)]
        return [1, 16384] if self.chance(0.003) else self.random.sample(size, 2)

    def scale(self):
        return str(self.pick(1.0, 0.5, 0.3, 1 / 16, 4.0, 2.0**-20, 2.0**20))

    def spoil(self, call):
        """Changes one shape or one attribute of a good call."""
        inputs, attrs = list(call.inputs), dict(call.attrs)
        names = sorted(attrs.keys() - {"levels", "function"})
        if names and self.chance(0.4):
            name = self.pick(*names)
            attrs[name] = self._hostile_like(attrs[name])
        else:
            k = self.random.randrange(len(inputs))
            shape = list(inputs[k].array.shape)
            at = self.random.randint(0, len(shape))
            shape[at : at + self.chance(0.7)] = [self.length()] * self.chance(0.8)
            inputs[k] = self.tensor(shape, inputs[k].dtype)
        return call._replace(inputs=inputs, attrs=attrs)

    def _hostile_like(self, value):
        if isinstance(value, bool):
            return not value
        if isinstance(value, str):
            return str(self.pick(*HOSTILE_REALS, "", "max", "1,,2", "1e999"))
        if isinstance(value, int):
            return self.pick(*HOSTILE_INTEGERS)
        return [self.pick(*HOSTILE_INTEGERS, 1, 2), 1, 1][: self.pick(0, 1, 2, 2, 3)]
