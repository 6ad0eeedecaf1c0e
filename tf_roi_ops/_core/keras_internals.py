"""Everything that this package takes from Keras's private API, which any release may change."""

import inspect
import traceback
from typing import Any

from keras.src.backend.common.masking import get_keras_mask, set_keras_mask


def mask_of(tensor: Any) -> Any | None:
    """The Keras mask of a tensor, if it has one."""
    return get_keras_mask(tensor)


def set_mask(tensor: Any, mask: Any) -> None:
    set_keras_mask(tensor, mask)


def layers_within(model: Any) -> list[Any]:
    """A model and all its layers, at any depth."""
    return model._flatten_layers()


def input_signature_of(model: Any) -> Any:
    """The signature that Keras's own export takes if it is given none."""
    from keras.src.export.export_utils import get_input_signature

    return get_input_signature(model)


def callbacks_beside(callback: Any) -> list[Any]:
    """The list from which Keras is calling a callback, to which it says nothing of the others."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        listed = getattr(frame.f_locals.get("self"), "callbacks", None)
        if isinstance(listed, list) and callback in listed:
            return listed
    return [callback]
