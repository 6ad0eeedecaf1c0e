"""The Keras layer that solves assignment problems."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from tf_roi_ops._core.arithmetic import select
from tf_roi_ops._core.keras_glue import mask_of, register
from tf_roi_ops._core.layer import OpLayer, Shape, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._ops.assignment.api import Assignment, linear_assignment


@register
class LinearAssignment(OpLayer):
    """`tf_roi_ops.linear_assignment` as a layer.

    Pairs queries with targets, one to one, at the least total cost. There is no gradient.

    Args:
        **kwargs: For `keras.layers.Layer`, such as `name`.

    Call arguments:
        costs: `[..., Q, T]`, the cost of pairing each of Q queries with each of T targets. Either
            side may be the longer. A NaN or infinite cost forbids its pair.
        valid: bool `[..., T]`, false for targets that are padding, whatever their costs hold. It
            broadcasts over the leading axes, so `[B, T]` serves the costs `[layers, B, Q, T]`.

    Call returns:
        An `Assignment`: each query's target and each target's query, or -1.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If the shapes do not agree, or the shorter side is above 8,192.

    References:
        Crouse, "On implementing 2D rectangular assignment algorithms", 2016.
        Carion et al., "End-to-End Object Detection with Transformers", 2020.
        https://arxiv.org/abs/2005.12872

    Examples:
        >>> LinearAssignment()(tf.ones([2, 100, 7])).queries.shape
        TensorShape([2, 7])
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__({}, **kwargs)

    def call(self, costs: TensorLike, valid: TensorLike | None = None) -> Assignment:
        mask = mask_of(costs)  # A Keras mask has an entry for each query.
        if mask is not None:
            costs = select(tf.expand_dims(mask, -1), costs, math.inf)
        return linear_assignment(costs, valid=valid)

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        return None

    def compute_output_shape(self, costs_shape: Shape) -> Any:
        return self._output_shape(spec(costs_shape))
