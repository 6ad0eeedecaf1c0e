"""Keeps AutoGraph out of this package.

Our code never branches on a tensor in Python, so AutoGraph has nothing to convert. Left alone, it
would still rewrite every argument check on a process's first trace, which takes seconds.
"""

from collections.abc import Callable
from typing import TypeVar

import tensorflow as tf

Function = TypeVar("Function", bound=Callable[..., object])


def no_autograph(function: Function) -> Function:
    """Marks a public function. AutoGraph then leaves it, and all that it calls, as written."""
    return tf.autograph.experimental.do_not_convert(function)


class NoAutoGraph:
    """Marks the instances of a class that defines `__call__`, which no decorator can do."""

    autograph_info__ = None  # The attribute by which `do_not_convert` marks a function.
