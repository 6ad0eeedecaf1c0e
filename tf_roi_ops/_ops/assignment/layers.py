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
        max_cost: What it costs to leave a pair unmade. No pair costs as much or more.
        **kwargs: For `keras.layers.Layer`, such as `name`.

    Call arguments:
        max_cost: A scalar tensor to use in place of the layer's own limit.

    Examples:
        >>> LinearAssignment()(tf.ones([2, 100, 7])).queries.shape
        TensorShape([2, 7])
    """

    def __init__(self, *, max_cost: float | None = None, **kwargs: Any) -> None:
        super().__init__(kwargs, max_cost=max_cost)
        if max_cost is not None:
            self.compute_output_shape((None, None))

    def call(
        self, costs: TensorLike, valid: TensorLike | None = None, max_cost: TensorLike | None = None
    ) -> Assignment:
        mask = mask_of(costs)  # A Keras mask has an entry for each query.
        if mask is not None:
            costs = select(tf.expand_dims(mask, -1), costs, math.inf)
        limit = self.max_cost if max_cost is None else max_cost
        return linear_assignment(costs, valid=valid, max_cost=limit)

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        return None

    def compute_output_shape(self, costs_shape: Shape) -> Any:
        return self._output_shape(spec(costs_shape))
