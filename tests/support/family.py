"""What a family of ops tells the tests that run on all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field


class WrongValueError(Exception):
    """Stands for `tf.errors.InvalidArgumentError`, which only the compiled ops on a CPU raise."""


@dataclass
class Family:
    # The functions of reference.py. Each returns a list of results and, by input name, a function
    # from the upstream gradient of the first result to the gradient of that input.
    references: Sequence[Callable] = ()
    # Generators of Cases: inputs that broke other libraries, random ones, and some that are large
    # enough to be shared among threads.
    edge_cases: Sequence[Callable] = ()
    seeded_cases: Sequence[Callable] = ()
    threaded_cases: Sequence[Callable] = ()
    # By function: its arguments; and a list of what to change, the error, and part of the message.
    good_calls: dict = field(default_factory=dict)
    bad_calls: dict = field(default_factory=dict)
    # Takes `(case, run, second_order)`, and gives the case's Result by calling `run` on RawCalls.
    as_raw_ops: Callable | None = None
    # By the name of a layer: options that are not the defaults, input shapes, and output shapes.
    layers: dict = field(default_factory=dict)
