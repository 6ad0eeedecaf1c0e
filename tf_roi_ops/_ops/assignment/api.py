"""The public function that solves assignment problems."""

from __future__ import annotations

from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._core import context
from tf_roi_ops._core.arguments import Arguments, lengths, real_type
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.public import TensorLike, public_op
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
    costs: TensorLike, *, valid: TensorLike | None = None, name: str | None = None
) -> Assignment:
    """Pairs queries with targets, one to one, at the least total cost: the Hungarian matching.

    The result has as many pairs as can be had, and of such results the least total, which is that
    of SciPy's `linear_sum_assignment`. Among equal totals, every device and back end chooses alike.
    There is no gradient.

    Args:
        costs: `[..., Q, T]`, the cost of pairing each of Q queries with each of T targets. Either
            side may be the longer. A NaN or infinite cost forbids its pair.
        valid: bool `[..., T]`, false for targets that are padding, whatever their costs hold. It
            broadcasts over the leading axes, so `[B, T]` serves the costs `[layers, B, Q, T]`.
        name: A name scope for the ops. By default it is the function's name.

    Returns:
        An `Assignment`: each query's target and each target's query, or -1.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If the shapes do not agree, or the shorter side is above 8,192.

    References:
        Crouse, "On implementing 2D rectangular assignment algorithms", 2016.
        Carion et al., "End-to-End Object Detection with Transformers", 2020.
        https://arxiv.org/abs/2005.12872

    Examples:
        >>> linear_assignment([[1, 2], [1, 5], [9, 9]]).indices.numpy().tolist()
        [1, 0, -1]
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
    implementation = native.linear_assignment if use_native() else portable.linear_assignment
    return Assignment(*implementation(tf.stop_gradient(costs), valid))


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
