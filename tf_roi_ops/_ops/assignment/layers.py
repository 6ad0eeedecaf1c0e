"""The Keras layer that solves assignment problems."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from tf_roi_ops._core.arithmetic import select
from tf_roi_ops._core.keras_glue import register
from tf_roi_ops._core.keras_internals import mask_of
from tf_roi_ops._core.layer import OpLayer, Shape, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._core.shared_help import help_from
from tf_roi_ops._ops.assignment.api import Assignment, linear_assignment


@register
@help_from(linear_assignment)
class LinearAssignment(OpLayer):
    """`tf_roi_ops.linear_assignment` as a layer.

    Pairs queries with targets, one to one, at the least total cost. There is no gradient.

    Args:
        **kwargs: For `keras.layers.Layer`, such as `name`.

    Examples:
        >>> LinearAssignment()(tf.ones([2, 100, 7])).queries.shape
        TensorShape([2, 7])
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(kwargs)

    def call(self, costs: TensorLike, valid: TensorLike | None = None) -> Assignment:
        mask = mask_of(costs)  # A Keras mask has an entry for each query.
        if mask is not None:
            costs = select(tf.expand_dims(mask, -1), costs, math.inf)
        return linear_assignment(costs, valid=valid)

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        return None

    def compute_output_shape(self, costs_shape: Shape) -> Any:
        return self._output_shape(spec(costs_shape))
