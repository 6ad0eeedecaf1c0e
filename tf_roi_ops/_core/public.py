"""What the public functions have in common: the types in their signatures, and their decorator."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar, cast

import numpy as np
import tensorflow as tf

from tf_roi_ops._core.context import OUR_SCOPE, NoStandardFormError, target
from tf_roi_ops._core.frameworks import adapted
from tf_roi_ops._core.run_time_checks import call_with_checks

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
    """Gives a function its name scope and its run-time checks, and keeps AutoGraph out of it.

    The function then also takes the arrays of other frameworks.
    """

    @functools.wraps(function)
    def in_name_scope(*args: Any, **kwargs: Any) -> Any:
        scope = kwargs.get("name") or function.__name__
        try:
            with tf.name_scope(f"{OUR_SCOPE}/{scope}" if target().onnx_opset else scope):
                result = call_with_checks(function.__name__, function, *args, **kwargs)
        except NoStandardFormError:
            raise ValueError(f"export: {function.__name__}{_NO_STANDARD_FORM}") from None
        if isinstance(result, tuple) and not tf.executing_eagerly():
            for name, tensor in cast(Any, result)._asdict().items():
                tensor._tf_roi_ops_field = name
        return result

    return no_autograph(adapted(cast(_Function, in_name_scope)))


def field_of(tensor: tf.Tensor) -> str | None:
    """Which field of a public function's named tuple this tensor of a graph is, if any."""
    return getattr(tensor, "_tf_roi_ops_field", None)
