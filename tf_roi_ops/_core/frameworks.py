"""Hands a call on another framework's arrays to its adapter, which is imported only then."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., object])


def adapter() -> Any:
    return importlib.import_module("tf_roi_ops._jax")


def _is_foreign(*values: Any) -> bool:
    """Whether any is a JAX array, or a list or a dict that starts or ends with one."""
    for value in values:
        if isinstance(value, list | tuple | dict):
            items = list(value.values()) if isinstance(value, dict) else value
            if items and _is_foreign(items[0], items[-1]):
                return True
        elif type(value).__module__.startswith(("jax.", "jaxlib.", "keras.src.backend.jax")):
            return True
    return False


def adapted(function: _Function) -> _Function:
    """Lets a function of tensors take the arrays of another framework, and return such arrays."""

    @functools.wraps(function)
    def either(*args: Any, **kwargs: Any) -> Any:
        if "jax" in sys.modules and _is_foreign(*args, *kwargs.values()):
            return adapter().call(function, function.__name__, None, args, kwargs)
        return function(*args, **kwargs)

    return cast(_Function, either)


def adapted_method(method: _Function) -> _Function:
    """`adapted` for a method of a layer or a loss, whose `_settings()` holds all that it reads."""

    @functools.wraps(method)
    def either(self: Any, *args: Any, **kwargs: Any) -> Any:
        if "jax" not in sys.modules or not _is_foreign(*args, *kwargs.values()):
            return method(self, *args, **kwargs)
        # Equal layers share a program, so a later change to this one must not reach it.
        snapshot = object.__new__(type(self))
        vars(snapshot).update(vars(self))
        bound = functools.partial(method, snapshot)
        return adapter().call(bound, own_class_of(self).__name__, self._settings(), args, kwargs)

    return cast(_Function, either)


def own_class_of(layer: object) -> Any:
    """The class of this package that a layer is, or derives from."""
    return next(x for x in type(layer).__mro__ if x.__module__.startswith("tf_roi_ops."))
