from collections.abc import Callable
from typing import NamedTuple


class WrongValueError(Exception):
    """Stands for `tf.errors.InvalidArgumentError`, which only the compiled ops on a CPU raise."""


class Family(NamedTuple):
    """All that the tests know of a family of ops."""

    # Slow NumPy versions of the functions, of the same names, written from the manual. Each returns
    # a list of results and, by input name, a function from the upstream gradient of the first
    # result to the gradient of that input.
    references: list[Callable]
    # Generators of Cases: inputs that broke other libraries, and random ones.
    edge_cases: list[Callable]
    seeded_cases: list[Callable]
    # By function: its arguments; and a list of what to change, the error, and part of the message.
    good_calls: dict
    bad_calls: dict
    # Of `(case, run, second_order)`: what the package's Python does, without TensorFlow.
    as_raw_ops: Callable | None
    # How often each is drawn. A round calls an op, then the ops of its derivatives. It takes a
    # Generator and `run(op, inputs, attrs, output_types)`, which gives an op's outputs.
    fuzz_rounds: dict[Callable, float]
