"""The compiled region ops.

Pooling is linear in the maps once the winners of a maximum are fixed. So a forward op and its
gradient op are each other's gradient, to any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tf_roi_ops import _portable
from tf_roi_ops._core import raw_ops
from tf_roi_ops._core.raw_ops import Gradients
from tf_roi_ops._core.tf_internals import should_record_backprop
from tf_roi_ops._options import RoiOptions
from tf_roi_ops._runtime.loader import library

_OPS = {name.removeprefix("RoiOps_") for name in dir(library and library.ops)}


def indices_from_counts(
    function: str, features: tf.Tensor, boxes: tf.Tensor, counts: tf.Tensor, source: str
) -> tf.Tensor:
    count = boxes.shape[0] if boxes.shape.rank else None
    inputs = features, boxes, counts, tf.shape(boxes, tf.int64)[0] if count is None else count
    source = "rows" if source == "equal_rows" else source
    return raw_ops.call("IndicesFromCounts", *inputs, source=source, function=function)


def indices_from_column(function: str, boxes: tf.Tensor) -> tf.Tensor:
    return raw_ops.call("IndicesFromColumn", boxes, function=function)


def pool_regions(
    maps: Sequence[tf.Tensor], boxes: tf.Tensor, batch_indices: tf.Tensor, options: RoiOptions
) -> tuple[tf.Tensor, tf.Tensor | None]:
    attrs = options.attributes()
    if maps[0].dtype == tf.uint8:
        return raw_ops.call(
            f"{options.op}OfBytes", maps, boxes, batch_indices, **attrs
        ).pooled, None
    returns_argmax = attrs.get("return_argmax")
    if options.is_maximum and should_record_backprop(maps):
        attrs["return_argmax"] = True  # Or the gradient would have to pool again.
    values, argmax = raw_ops.call(options.op, maps, boxes, batch_indices, **attrs)
    return values, argmax if returns_argmax else None


@dataclass
class _Pooling:
    """The inputs and attributes that a node shares with the other ops of its method."""

    method: str
    op: tf.Operation

    def __post_init__(self) -> None:
        self.levels = self.op.get_attr("levels")
        self.maps = list(self.op.inputs[: self.levels])
        self.attrs = raw_ops.attrs_of(self.op, but="return_argmax")
        self.is_max = self.method == "RoiPool" or self.attrs.get("mode") in ("max", b"max")

    def call(self, role: str, maps: Sequence[tf.Tensor], *inputs: tf.Tensor, **attrs: Any) -> Any:
        boxes, batch_indices = self.op.inputs[self.levels : self.levels + 2]
        inputs = (boxes, batch_indices, *inputs)
        return raw_ops.call(self.method + role, maps, *inputs, **self.attrs, **attrs)

    def box_gradient(self, maps: Sequence[tf.Tensor], upstream: tf.Tensor) -> tf.Tensor | None:
        has_one = f"{self.method}BoxGrad" in _OPS and not self.is_max
        if not (has_one and raw_ops.is_wanted(self.op, self.levels)):
            return None
        return self.call("BoxGrad", maps, upstream)


def _register(method: str) -> None:
    @raw_ops.gradient_of(method)
    def _forward(op: tf.Operation, upstream: tf.Tensor, _: Any) -> Gradients:
        pooling = _Pooling(method, op)
        gradients: Gradients = [None] * pooling.levels
        if any(raw_ops.is_wanted(op, level) for level in range(pooling.levels)):
            argmax = op.outputs[1]
            if pooling.is_max and not op.get_attr("return_argmax"):
                # The forward op could not know of this tape, as in a loaded model.
                argmax = pooling.call("", pooling.maps, return_argmax=True).argmax
            gradients = pooling.call("Grad", pooling.maps, upstream, argmax)
        return [*gradients, pooling.box_gradient(pooling.maps, upstream), None]

    @raw_ops.gradient_of(f"{method}Grad")
    def _gradient(op: tf.Operation, *given: tf.Tensor | None) -> Gradients:
        pooling = _Pooling(method, op)
        upstream, argmax = op.inputs[-2:]
        maps = [
            tf.zeros_like(x) if g is None else g for g, x in zip(given, pooling.maps, strict=True)
        ]
        if pooling.is_max:
            pooled = pooling.call("AtArgmax", maps, argmax)
        else:
            pooled = pooling.call("", maps, as_gradient=True).pooled
        return [*[None] * pooling.levels, pooling.box_gradient(maps, upstream), None, pooled, None]

    def _at_argmax(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
        pooling = _Pooling(method, op)
        return [*pooling.call("Grad", pooling.maps, upstream, op.inputs[-1]), None, None, None]

    def _tangent(op: tf.Operation, moves: tf.Tensor) -> tf.Tensor:
        *maps, boxes, batch_indices, _ = op.inputs
        options = raw_ops.options_of(op)
        return _portable.pool_regions(maps, boxes, batch_indices, options, moves)[0]

    if f"{method}AtArgmax" in _OPS:
        raw_ops.gradient_of(f"{method}AtArgmax")(_at_argmax)
    if f"{method}BoxGrad" in _OPS:
        raw_ops.tangent_of(f"{method}BoxGrad")(_tangent)


@raw_ops.gradient_of("RoiAlignOfBytes")
def _of_bytes(op: tf.Operation, upstream: tf.Tensor, _: Any) -> Gradients:
    maps = [tf.cast(op.inputs[0], tf.float32)]
    return [None, _Pooling("RoiAlign", op).box_gradient(maps, upstream), None]


for _method in (
    "RoiAlign",
    "MultilevelRoiAlign",
    "PsRoiAlign",
    "RoiPool",
    "PsRoiPool",
    "RotatedRoiAlign",
    "RotatedMultilevelRoiAlign",
):
    _register(_method)
raw_ops.no_gradient("RotatedRoiAlignOfBytes", "IndicesFromCounts", "IndicesFromColumn")
