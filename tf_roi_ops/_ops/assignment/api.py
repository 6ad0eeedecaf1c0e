"""The public function that solves assignment problems."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import Arguments, lengths, real_type, to_python
from tf_roi_ops._core.arithmetic import constant, is_nan, select
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.public import TensorLike, public_op
from tf_roi_ops._core.rules import number
from tf_roi_ops._core.run_time_checks import require_values
from tf_roi_ops._core.shapes import Shapes
from tf_roi_ops._ops.assignment import native, portable


class Assignment(NamedTuple):
    """The result of `linear_assignment`.

    Attributes:
        indices: int32 `[..., Q]`, each query's target, or -1. `take` gathers the targets' rows.
        queries: int32 `[..., T]`, each target's query, or -1.
    """

    indices: tf.Tensor
    queries: tf.Tensor


@public_op
def linear_assignment(
    costs: TensorLike,
    *,
    valid: TensorLike | None = None,
    max_cost: float | tf.Tensor | None = None,
    name: str | None = None,
) -> Assignment:
    """Pairs queries with targets, one to one, at the least total cost: the Hungarian matching.

    Without `max_cost`, the result has as many pairs as can be had, and of such results the least
    total, which is that of SciPy's `linear_sum_assignment`. Among equal totals, every device and
    back end chooses alike. There is no gradient.

    Args:
        costs: `[..., Q, T]`, the cost of pairing each of Q queries with each of T targets. Either
            side may be the longer. A NaN or infinite cost forbids its pair.
        valid: bool `[..., T]`, false for targets that are padding, whatever their costs hold. It
            broadcasts over the leading axes, so `[B, T]` serves the costs `[layers, B, Q, T]`.
        max_cost: What it costs to leave a pair unmade, as for a tracker's new and lost objects. The
            op then minimises the sum of `cost - max_cost` over its pairs, and makes none that costs
            `max_cost` or more. It is a number or a scalar tensor, and infinity is no limit.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        An `Assignment`: each query's target and each target's query, or -1.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If the shapes do not agree, the shorter side is above 8,192, or `max_cost` is
            NaN.

    References:
        Crouse, "On implementing 2D rectangular assignment algorithms", 2016.
        Carion et al., "End-to-End Object Detection with Transformers", 2020.
        https://arxiv.org/abs/2005.12872

    Examples:
        >>> linear_assignment([[1, 2], [1, 5], [9, 9]]).indices.numpy().tolist()
        [1, 0, -1]
        >>> linear_assignment([[0, 4], [4, 9]], max_cost=5).indices.numpy().tolist()
        [0, -1]
    """
    check = Arguments("linear_assignment")
    if not context.target().has_float64:
        raise ValueError(
            "export: linear_assignment needs float64, which LiteRT lacks. It serves training, so "
            "export a model whose `call` leaves it out."
        )
    costs = check.numbers("costs", costs, tf.float64)
    costs = tf.cast(costs, tf.float64 if costs.dtype.is_integer else real_type(costs))
    rank = Shapes(check.function).rank("costs", costs)
    if rank < 2:
        raise check.error(ValueError, "costs", "have shape [..., Q, T]", costs.shape.as_list())
    *leading, _, targets = lengths(costs, rank)
    if valid is None:
        valid = tf.fill([*leading, targets], True)
    else:
        valid = _broadcast_valid(check, valid, [*leading, targets])
    solve = native.linear_assignment if use_native() else portable.linear_assignment
    costs = tf.stop_gradient(costs)
    if max_cost is None:
        return Assignment(*solve(costs, valid))

    # Every full matching has as many pairs, so to minimise `min(cost, limit)` is to minimise
    # `min(cost - limit, 0)`. With no subtraction, a huge limit rounds no cost away.
    limit = _limit(check, max_cost, costs.dtype)
    is_allowed = (costs < limit) & (costs > -math.inf)
    indices, queries = solve(tf.minimum(select(is_allowed, costs, math.inf), limit), valid)
    is_made = is_allowed & tf.equal(tf.expand_dims(indices, -1), tf.range(targets))
    made = tf.cast(is_made, tf.int32)  # [..., Q, T]
    return Assignment(
        (indices + 1) * tf.reduce_sum(made, rank - 1) - 1,
        (queries + 1) * tf.reduce_sum(made, rank - 2) - 1,
    )


def _limit(check: Arguments, max_cost: Any, real: tf.DType) -> tf.Tensor:
    """In the type of the costs, so that a cost of 0.7 is not below a limit of 0.7."""
    if not tf.is_tensor(max_cost):
        any_number = number(-math.inf, math.inf)
        return constant(any_number(check, "max_cost", to_python(max_cost)), real)
    limit = Shapes(check.function).input("max_cost", check.reals("max_cost", max_cost, real))
    require_values(check.function, limit, ~is_nan(limit), "max_cost must be a number")
    return tf.stop_gradient(limit)


def _broadcast_valid(check: Arguments, valid: TensorLike, shape: list[Length]) -> tf.Tensor:
    bools, shapes = check.bools("valid", valid), Shapes(check.function)
    rank = min(max(shapes.rank("valid", bools), 1), len(shape))
    axes = [*(f"B{axis}" for axis in range(len(shape) - 1)), "T"]
    for axis, length in zip(axes, shape, strict=True):
        shapes[axis] = length
    own = axes[-rank:]
    if bools.shape.rank == rank:
        own = [*("1" if n == 1 else x for x, n in zip(own[:-1], bools.shape, strict=False)), "T"]
    return tf.broadcast_to(shapes.input("valid", bools, *own), shape)
