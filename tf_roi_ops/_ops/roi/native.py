"""Calls the compiled RoI ops, and registers their gradients.

Pooling is linear in the maps once the winners of a maximum are fixed. So a forward op and its
gradient op are each other's gradient, to any order.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roi_ops._core import raw_ops
from tf_roi_ops._core.loops import Length
from tf_roi_ops._core.options import options_class
from tf_roi_ops._core.raw_ops import Gradients
from tf_roi_ops._core.second_derivatives import gradient_of_box_gradient_op
from tf_roi_ops._core.tf_internals import should_record_backprop, wants_gradient
from tf_roi_ops._ops.roi import portable
from tf_roi_ops._ops.roi.options import CountSource, RoiOptions


def indices_of_equal_rows(
    function: str,
    features: tf.Tensor,
    boxes: tf.Tensor,
    rows: Length,
    each: Length,
    source: CountSource,
) -> tf.Tensor:
    counts = tf.fill([rows], tf.cast(each, tf.int64))
    return indices_from_counts(function, features, boxes, counts, source)


def indices_from_counts(
    function: str, features: tf.Tensor, boxes: tf.Tensor, counts: tf.Tensor, source: CountSource
) -> tf.Tensor:
    count = boxes.shape[0] if boxes.shape.rank else None
    count = tf.shape(boxes, tf.int64)[0] if count is None else tf.constant(count, tf.int64)
    inputs = features, boxes, counts, count
    return raw_ops.call("IndicesFromCounts", *inputs, source=source, function=function)


def indices_from_column(function: str, boxes: tf.Tensor) -> tf.Tensor:
    return raw_ops.call("IndicesFromColumn", boxes, function=function)


def pool(
    maps: Sequence[tf.Tensor], boxes: tf.Tensor, batch_indices: tf.Tensor, options: RoiOptions
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Returns the values, and the argmax if the options ask for it."""
    inputs, attrs = (maps, boxes, batch_indices), options.attributes()
    if maps[0].dtype == tf.uint8:
        return raw_ops.call(f"{options.op}OfBytes", *inputs, **attrs).pooled, None
    if options.is_maximum and should_record_backprop(maps) and _argmax_saves_time(maps[0], options):
        attrs["return_argmax"] = True
    values, argmax = raw_ops.call(options.op, *inputs, **attrs)
    return values, argmax if options.return_argmax else None


def _argmax_saves_time(features: tf.Tensor, options: RoiOptions) -> bool:
    """Without an argmax, the gradient must search again.

    Only RoIPool on a CPU is quicker so, and only with channels enough to fill its vectors.
    """
    has_few_channels = (features.shape.with_rank(4)[3] or 16) < 16
    return (
        options.op != "RoiPool" or has_few_channels or bool(tf.config.list_logical_devices("GPU"))
    )


class _Node:
    """The inputs and attributes that a node shares with the other ops of its method."""

    def __init__(self, op: tf.Operation) -> None:
        self.op, self.levels = op, op.get_attr("levels")
        self.maps = list(op.inputs[: self.levels])
        self.attrs = raw_ops.attrs_of(op, but="return_argmax")
        self.method = options_class(op.type.removeprefix(raw_ops.PREFIX))
        self.is_max = self.attrs.get("mode", self.method.mode) in ("max", b"max")

    def call(self, role: str, maps: Sequence[tf.Tensor], *inputs: tf.Tensor, **attrs: Any) -> Any:
        """Calls the op of this method whose name ends in `role`, on the same boxes."""
        inputs = (*self.op.inputs[self.levels : self.levels + 2], *inputs)
        return raw_ops.call(self.method.op + role, maps, *inputs, **self.attrs, **attrs)

    def argmax(self) -> tf.Tensor:
        """Pools again, to find the winners."""
        return self.call("", self.maps, return_argmax=True).argmax

    def box_gradient(self, maps: Sequence[tf.Tensor], upstream: tf.Tensor) -> tf.Tensor | None:
        exists = self.method.has_box_gradient and not self.is_max
        if not (exists and wants_gradient(self.op, self.levels)):
            return None
        return self.call("BoxGrad", maps, upstream)


@raw_ops.gradient_of(
    "RoiAlign",
    "MultilevelRoiAlign",
    "PsRoiAlign",
    "RoiPool",
    "PsRoiPool",
    "RotatedRoiAlign",
    "RotatedMultilevelRoiAlign",
)
def _gradient(op: tf.Operation, upstream: tf.Tensor, _: Any) -> Gradients:
    node = _Node(op)
    by_maps: Gradients = [None] * node.levels
    if any(wants_gradient(op, level) for level in range(node.levels)):
        if not node.is_max or op.get_attr("return_argmax"):
            by_maps = node.call("Grad", node.maps, upstream, op.outputs[1])
        elif node.method.op == "RoiPool":
            by_maps = node.call("Grad", node.maps, upstream, op.outputs[1], find_argmax=True)
        else:  # The forward op could not know of this tape, as in a loaded model.
            by_maps = node.call("Grad", node.maps, upstream, node.argmax())
    return [*by_maps, node.box_gradient(node.maps, upstream), None]


@raw_ops.gradient_of(
    "RoiAlignGrad",
    "MultilevelRoiAlignGrad",
    "PsRoiAlignGrad",
    "RoiPoolGrad",
    "PsRoiPoolGrad",
    "RotatedRoiAlignGrad",
    "RotatedMultilevelRoiAlignGrad",
)
def _gradient_of_gradient(op: tf.Operation, *given: tf.Tensor | None) -> Gradients:
    node, (upstream, argmax) = _Node(op), op.inputs[-2:]
    maps = [tf.zeros_like(x) if g is None else g for g, x in zip(given, node.maps, strict=True)]
    if node.method.op == "RoiPool" and op.get_attr("find_argmax"):
        argmax = node.argmax()
    if node.is_max:
        pooled = node.call("AtArgmax", maps, argmax)
    else:
        pooled = node.call("", maps, as_gradient=True).pooled
    return [*[None] * node.levels, node.box_gradient(maps, upstream), None, pooled, None]


@raw_ops.gradient_of(
    "RoiAlignAtArgmax", "PsRoiAlignAtArgmax", "RoiPoolAtArgmax", "PsRoiPoolAtArgmax"
)
def _gradient_at_argmax(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
    node = _Node(op)
    return [*node.call("Grad", node.maps, upstream, op.inputs[-1]), None, None, None]


@raw_ops.gradient_of("RoiAlignOfBytes")
def _gradient_of_bytes(op: tf.Operation, upstream: tf.Tensor, _: Any) -> Gradients:
    return [None, _Node(op).box_gradient([tf.cast(op.inputs[0], tf.float32)], upstream), None]


@raw_ops.gradient_of("RoiAlignBoxGrad", "MultilevelRoiAlignBoxGrad")
def _gradient_of_box_gradient(op: tf.Operation, given: tf.Tensor) -> Gradients:
    def pooled(*inputs: tf.Tensor) -> tf.Tensor:
        *maps, boxes, batch_indices = inputs
        return portable.pool(maps, boxes, batch_indices, raw_ops.options_of(op))[0]

    return gradient_of_box_gradient_op(op, given, pooled, by=op.get_attr("levels"))


raw_ops.no_gradient("RotatedRoiAlignOfBytes", "IndicesFromCounts", "IndicesFromColumn")
