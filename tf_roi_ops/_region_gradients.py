"""The gradients of the region ops.

Pooling is linear in the maps once the winners of a maximum are fixed. So a forward op and its
gradient op are each other's gradient, to any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tf_roi_ops import _raw

_SAMPLING = ("sampling_ratio", "aligned")
_ATTRS = {
    "RoiAlign": ("spatial_scale", "mode", *_SAMPLING),
    "MultilevelRoiAlign": ("strides", "canonical_size", "canonical_stride", *_SAMPLING),
    "PsRoiAlign": ("spatial_scale", "mode", "group_size", *_SAMPLING),
    "RoiPool": ("spatial_scale",),
    "PsRoiPool": ("spatial_scale", "mode", "group_size", "convention"),
}
_WITH_BOX_GRADIENT = ("RoiAlign", "MultilevelRoiAlign")

Gradients = list[tf.Tensor | None]


def is_maximum(method: str, attrs: dict[str, Any]) -> bool:
    return method == "RoiPool" or attrs.get("mode") in ("max", b"max")


@dataclass
class _Pooling:
    """The inputs and attributes that a node shares with the other ops of its method."""

    method: str
    op: tf.Operation

    def __post_init__(self) -> None:
        self.levels = self.op.get_attr("levels")
        self.maps = list(self.op.inputs[: self.levels])
        self.attrs = _raw.attrs_of(self.op, ("output_size", *_ATTRS[self.method]))
        self.is_max = is_maximum(self.method, self.attrs)

    def call(self, role: str, maps: Sequence[tf.Tensor], *inputs: tf.Tensor, **attrs: Any) -> Any:
        boxes, batch_indices = self.op.inputs[self.levels : self.levels + 2]
        inputs = (boxes, batch_indices, *inputs)
        return _raw.call(self.method + role, maps, *inputs, **self.attrs, **attrs)

    def box_gradient(self, maps: Sequence[tf.Tensor], upstream: tf.Tensor) -> tf.Tensor | None:
        has_one = self.method in _WITH_BOX_GRADIENT and not self.is_max
        if not (has_one and _raw.is_wanted(self.op, self.levels)):
            return None
        return self.call("BoxGrad", maps, upstream)


def _register(method: str) -> None:
    @_raw.gradient_of(method)
    def _forward(op: tf.Operation, upstream: tf.Tensor, _: Any) -> Gradients:
        pooling = _Pooling(method, op)
        gradients: Gradients = [None] * pooling.levels
        if any(_raw.is_wanted(op, level) for level in range(pooling.levels)):
            argmax = op.outputs[1]
            if pooling.is_max and not op.get_attr("return_argmax"):
                # The forward op could not know of this tape, as in a loaded model.
                argmax = pooling.call("", pooling.maps, return_argmax=True).argmax
            gradients = pooling.call("Grad", pooling.maps, upstream, argmax)
        return [*gradients, pooling.box_gradient(pooling.maps, upstream), None]

    @_raw.gradient_of(f"{method}Grad")
    def _gradient(op: tf.Operation, *given: tf.Tensor | None) -> Gradients:
        pooling = _Pooling(method, op)
        upstream, argmax = op.inputs[-2:]
        maps = [
            tf.zeros_like(x) if g is None else g for g, x in zip(given, pooling.maps, strict=True)
        ]
        pooled = (
            pooling.call("AtArgmax", maps, argmax) if pooling.is_max else pooling.call("", maps)[0]
        )
        return [*[None] * pooling.levels, pooling.box_gradient(maps, upstream), None, pooled, None]

    @_raw.gradient_of(f"{method}AtArgmax")
    def _at_argmax(op: tf.Operation, upstream: tf.Tensor) -> Gradients:
        pooling = _Pooling(method, op)
        return [*pooling.call("Grad", pooling.maps, upstream, op.inputs[-1]), None, None, None]

    if method in _WITH_BOX_GRADIENT:
        _raw.gradient_of(f"{method}BoxGrad")(_raw.refuse_second_derivative)


for _method in _ATTRS:
    _register(_method)
