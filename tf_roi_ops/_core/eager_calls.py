"""Keeps eager calls with ever new options from leaking memory.

TensorFlow makes a kernel of about 40 KB for each set of attributes that an op is eagerly called
with, and keeps it for good. `nms(boxes, scores, len(boxes))` could thus take gigabytes. So only the
first sets get kernels of their own. Later ones go as an input to one op that runs any of ours.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roi_ops._core.tf_internals import record_gradient, stop_recording
from tf_roi_ops._runtime.loader import library

MOST_KERNELS = 128

_have_kernels: set[Hashable] = set()


class _Node(NamedTuple):
    """What a graph would hold for a call."""

    op: str
    serialised: bytes
    attributes: tuple[Any, ...]  # Names and values in turn, as a tape takes them.
    results: Any  # The structure of the results, with the type of each.


def call(wrapper: Callable[..., Any], inputs: tuple[Any, ...], attrs: dict[str, Any]) -> Any:
    """`wrapper(*inputs, **attrs)`, for one of TensorFlow's generated wrappers of our ops.

    Each input is a tensor, or a list of them. A list among the attributes must be a tuple.
    """
    key = wrapper, *attrs.values()
    if key in _have_kernels or len(_have_kernels) < MOST_KERNELS:
        _have_kernels.add(key)
        return wrapper(*inputs, **attrs)

    types = tuple(
        tuple(x.dtype for x in own) if isinstance(own, list | tuple) else own.dtype
        for own in inputs
    )
    node, tensors = _node_of(wrapper, types, **attrs), tf.nest.flatten(inputs)
    with stop_recording():
        results = library.ops.roi_ops_eager_call(
            tensors, node.serialised, tf.nest.flatten(node.results)
        )
    record_gradient(node.op, tensors, node.attributes, results)  # As if the op itself had run.
    return tf.nest.pack_sequence_as(node.results, results)


@functools.lru_cache(256)
def _node_of(wrapper: Callable[..., Any], types: tuple[Any, ...], /, **attrs: Any) -> _Node:
    with stop_recording(), tf.Graph().as_default():
        results = wrapper(*tf.nest.map_structure(tf.compat.v1.placeholder, types), **attrs)
    op = tf.nest.flatten(results)[0].op
    attributes = tuple(x for name in op.node_def.attr for x in (name, op.get_attr(name)))
    result_types = tf.nest.map_structure(lambda x: x.dtype, results)
    return _Node(op.type, op.node_def.SerializeToString(), attributes, result_types)
