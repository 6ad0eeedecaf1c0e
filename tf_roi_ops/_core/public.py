"""What the public functions have in common: the types in their signatures, and their decorator."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar, cast

import numpy as np
import tensorflow as tf

from tf_roi_ops._core.context import NoStandardFormError

# Whatever `tf.convert_to_tensor` takes.
TensorLike: TypeAlias = tf.Tensor | tf.Variable | np.ndarray | Sequence[Any] | float
Size: TypeAlias = int | Sequence[int]  # One side of a square, or (height, width).
DataFormat: TypeAlias = Literal["channels_last", "channels_first"]

_NO_STANDARD_FORM = (
    ", as it is called here, has no form in ONNX without a loop. docs/deployment.md lists what "
    'ops="standard" covers. Use ops="exact", or ops="native" for ONNX Runtime.'
)
_Function = TypeVar("_Function", bound=Callable[..., object])


def no_autograph(function: _Function) -> _Function:
    """Makes AutoGraph leave a function, and all that it calls, as written.

    Our code never branches on a tensor in Python, so there is nothing to convert. Left alone,
    AutoGraph would still rewrite every argument check on a process's first trace, which takes
    seconds.
    """
    return tf.autograph.experimental.do_not_convert(function)


def public_op(function: _Function) -> _Function:
    """Keeps AutoGraph out of a function, and runs it in the name scope that its `name` gives."""

    @functools.wraps(function)
    def in_name_scope(*args: Any, **kwargs: Any) -> Any:
        try:
            with tf.name_scope(kwargs.get("name") or function.__name__):
                return function(*args, **kwargs)
        except NoStandardFormError:
            raise ValueError(f"export: {function.__name__}{_NO_STANDARD_FORM}") from None

    return no_autograph(cast(_Function, in_name_scope))


class NoAutoGraph:
    """`no_autograph` for the instances of a class with `__call__`, which no decorator can mark."""

    autograph_info__ = None  # The attribute by which `do_not_convert` marks a function.
