"""A test case, its result, and how the two are compared."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_array_equal

FEATURE_INPUTS = ("features", "values", "masks")
RELATIVE_ERROR = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 1e-4, "float64": 1e-10}


class Result(NamedTuple):
    outputs: list
    gradients: dict  # By input name. That of a list of maps is a list.

    def arrays(self):
        named = {f"output {k}": output for k, output in enumerate(self.outputs)}
        for name, gradient in self.gradients.items():
            parts = gradient if isinstance(gradient, list) else [gradient]
            named |= {f"gradient of {name} {k}": part for k, part in enumerate(parts)}
        return named


def rounded(array, dtype):
    """To values that `dtype` holds. NumPy has no bfloat16, so float32 stands in for it."""
    if dtype != "bfloat16":
        return np.asarray(array).astype(dtype)
    return (np.asarray(array, np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)


@dataclass
class Case:
    """A call of a public function. What is not `given` is expected from the reference."""

    name: str
    function: str
    inputs: dict
    options: dict
    wrt: tuple = ()  # The inputs whose gradients are checked.
    dtype: str = "float32"  # Of the features, or of the boxes where there are none.
    result_dtype: str | None = None  # Of the first result, where it is not `dtype`.
    given: Result | None = None
    given_upstream: np.ndarray | None = field(default=None, repr=False)
    error: float | None = None  # Allowed, where that is less than usual for the type.
    cancels: bool = False  # Whether errors are relative to a result's largest value.
    keeps_argmax: bool = False  # For the gradient of RoIPool, as the package does on a GPU.

    def __str__(self):
        return f"{self.function}-{self.name}"

    @cached_property
    def upstream(self):
        if self.given_upstream is not None:
            return self.given_upstream
        shape = np.shape((self.given or self._reference)[0][0])
        return rounded(np.random.default_rng(0).standard_normal(shape), self.dtype)

    @cached_property
    def _reference(self):
        from tests.ops import REFERENCES  # Here, as the families import this module.

        return REFERENCES[self.function](**self.inputs, **self.options)

    def by_reference(self):
        outputs, gradients = self._reference
        return Result(outputs, {name: gradients[name](self.upstream) for name in self.wrt})

    @cached_property
    def expected(self):
        return self.given or self.by_reference()

    def check(self, result):
        actual = result.arrays()
        assert len(result.outputs) == len(self.expected.outputs), self
        for name, expected in self.expected.arrays().items():
            expected, label = np.asarray(expected), f"{self}: {name}"
            assert actual[name].shape == expected.shape, label
            if expected.dtype.kind in "biu":
                assert actual[name].dtype == expected.dtype, label
                np.testing.assert_array_equal(actual[name], expected, label)
                continue
            rtol = self.error or RELATIVE_ERROR[self.dtype]
            atol = 0 if self.error else min(rtol, 1e-4)
            if "boxes" in name:  # The reference takes finite differences.
                rtol = atol = self.error or (1e-6 if self.dtype == "float64" else 1e-4)
                atol *= max(abs(expected).max(initial=0), 1)
            if self.cancels:
                atol = 2 * rtol * abs(expected[np.isfinite(expected)]).max(initial=0)
            np.testing.assert_allclose(actual[name], expected, rtol, atol, err_msg=label)


def stated(name, function, inputs, options, *outputs, upstream=None, **gradients):
    given = Result(list(outputs), gradients)
    return Case(
        name, function, inputs, options, tuple(gradients), given=given, given_upstream=upstream
    )


def assert_same_bits(first, second, label):
    for (name, a), b in zip(first.arrays().items(), second.arrays().values(), strict=True):
        assert a.tobytes() == b.tobytes(), f"{label}: {name} differs"


def assert_all_equal(actual, expected):
    for first, second in zip(actual, expected, strict=True):
        assert_array_equal(first, second)
