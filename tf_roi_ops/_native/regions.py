"""The compiled region ops.

Pooling is linear in the maps once the winners of a maximum are fixed. So a forward op and its
gradient op are each other's gradient, to any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.record import should_record_backprop

from tf_roi_ops import _options, _portable
from tf_roi_ops._native import raw

Gradients = list[tf.Tensor | None]


def indices_from_counts(
    function: str, features: tf.Tensor, boxes: tf.Tensor, counts: tf.Tensor, source: str
) -> tf.Tensor:
    count = boxes.shape[0] if boxes.shape.rank else None
    inputs = features, boxes, counts, tf.shape(boxes, tf.int64)[0] if count is None else count
    source = "rows" if source == "equal_rows" else source
    return raw.call("IndicesFromCounts", *inputs, source=source, function=function)


def indices_from_column(function: str, boxes: tf.Tensor) -> tf.Tensor:
    return raw.call("IndicesFromColumn", boxes, function=function)


def pool_regions(
    maps: Sequence[tf.Tensor], boxes: tf.Tensor, batch_indices: tf.Tensor, options: _options.Region
) -> tuple[tf.Tensor, tf.Tensor | None]:
    attrs = _options.as_attributes(options)
    if maps[0].dtype == tf.uint8:
        return raw.call(
            f"{type(options).__name__}OfBytes", maps, boxes, batch_indices, **attrs
        ).pooled, None
    returns_argmax = attrs.get("return_argmax")
    if options.is_maximum and should_record_backprop(maps):
        attrs["return_argmax"] = True  # Or the gradient would have to pool again.
    values, argmax = raw.call(type(options).__name__, maps, boxes, batch_indices, **attrs)
    return values, argmax if returns_argmax else None


@dataclass
class _Pooling:
    """The inputs and attributes that a node shares with the other ops of its method."""

    method: str
    op: tf.Operation

    def __post_init__(self) -> None:
        self.levels = self.op.get_attr("levels")
        self.maps = list(self.op.inputs[: self.levels])
        self.attrs = raw.attrs_of(self.op, getattr(_options, self.method), but="return_argmax")
        self.is_max = self.method == "RoiPool" or self.attrs.get("mode") in ("max", b"max")

    def call(self, role: str, maps: Sequence[tf.Tensor], *inputs: tf.Tensor, **attrs: Any) -> Any:
        boxes, batch_indices = self.op.inputs[self.levels : self.levels + 2]
        inputs = (boxes, batch_indices, *inputs)
        return raw.call(self.method + role, maps, *inputs, **self.attrs, **attrs)

    def box_gradient(self, maps: Sequence[tf.Tensor], upstream: tf.Tensor) -> tf.Tensor | None:
        has_one = f"{self.method}BoxGrad" in raw.OPS and not self.is_max
        if not (has_one and raw.is_wanted(self.op, self.levels)):
            return None
        return self.call("BoxGrad", maps, upstream)


def _register(method: str) -> None:
    @raw.gradient_of(method)
    def _forward(op: tf.Operation, upstream: tf.Tensor, _: Any) -> Gradients:
        pooling = _Pooling(method, op)
        gradients: Gradients = [None] * pooling.levels
        if any(raw.is_wanted(op, level) for level in range(pooling.levels)):
            argmax = op.outputs[1]
            if pooling.is_max and not op.get_attr("return_argmax"):
                # The forward op could not know of this tape, as in a loaded model.
                argmax = pooling.call("", pooling.maps, return_argmax=True).argmax
            gradients = pooling.call("Grad", pooling.maps, upstream, argmax)
        return [*gradients, pooling.box_gradient(pooling.maps, upstream), None]

    @raw.gradient_of(f"{method}Grad")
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
        options = raw.options_of(op, getattr(_options, method))
        return _portable.pool_regions(maps, boxes, batch_indices, options, moves)[0]

    if f"{method}AtArgmax" in raw.OPS:
        raw.gradient_of(f"{method}AtArgmax")(_at_argmax)
    if f"{method}BoxGrad" in raw.OPS:
        raw.tangent_of(f"{method}BoxGrad")(_tangent)


@raw.gradient_of("RoiAlignOfBytes")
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
raw.no_gradient("RotatedRoiAlignOfBytes", "IndicesFromCounts", "IndicesFromColumn")
