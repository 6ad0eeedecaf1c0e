"""The base class of the layers that take boxes, which may have a Keras mask."""

from typing import Any

import tensorflow as tf

from tf_roi_ops._boxes.formats import numbers_in
from tf_roi_ops._boxes.valid import check_valid_mask, with_rank
from tf_roi_ops._core.arguments import Arguments
from tf_roi_ops._core.keras_internals import mask_of, set_mask
from tf_roi_ops._core.layer import OpLayer


class BoxLayer(OpLayer):
    """A layer whose `call` reads and sets Keras masks itself.

    Left alone, Keras would hand on the mask of the first argument, which is not that of the boxes.
    """

    @property
    def _numbers(self) -> int:
        return numbers_in(self.box_format)

    @staticmethod
    def _with_mask(result: tf.Tensor, valid: tf.Tensor | None, axes: int) -> tf.Tensor:
        """Gives a result the Keras mask for `valid`. Each box has the last `axes` axes of it."""
        if valid is not None:
            shape = tf.shape(result)[:-1] if axes else tf.shape(result)
            set_mask(result, tf.broadcast_to(with_rank(valid, valid.shape.rank + axes - 1), shape))
        return result

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        return None

    def _valid(self, boxes: Any, valid: Any | None = None) -> Any | None:
        """Joins the `valid` that a call was given with a Keras mask on the boxes."""
        mask = mask_of(boxes)
        if mask is None:
            return valid
        check = Arguments(self.name)
        mask = check_valid_mask(check, mask, boxes, "the Keras mask of boxes")
        return mask if valid is None else mask & check_valid_mask(check, valid, boxes)
