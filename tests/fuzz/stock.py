"""Puts a call that the compiled ops accepted through both back ends, and compares the values."""

import sys

import numpy as np
import tensorflow as tf

from tests.cases.case import RELATIVE_ERROR
from tests.through_raw_ops import tensors_for
from tests.through_tensorflow import to_numpy
from tf_roi_ops._core.options import from_attributes
from tf_roi_ops._ops.roi.options import RoiOptions
from tf_roi_ops._ops.sampling.options import SamplingOptions

MOST_STEPS = 1000  # Of an eager loop.


def options_of(call):
    if call.op == "PasteMaskValues":
        return from_attributes("PasteMasks", {"threshold": None})
    return from_attributes(call.op, call.attrs)


def functions_of(backend):
    """The functions of one back end, from all families."""
    suffixes = (f"._{backend}", f".{backend}")
    modules = [
        x
        for name, x in sys.modules.items()
        if name.startswith("tf_roi_ops.") and name.endswith(suffixes)
    ]
    found = {name: value for module in modules for name, value in vars(module).items()}
    return type(backend, (), found)


def as_backend_call(call):
    """A function of a back end and the op's inputs, or None if the op is not a forward op."""
    op, attrs = call.op, call.attrs
    if op.endswith(("Grad", "AtArgmax")) or attrs.get("as_gradient"):
        return None
    if op == "IndicesFromColumn":
        return lambda backend, boxes: backend.indices_from_column("roi_align", boxes)
    if op == "IndicesFromCounts":
        if call.inputs[3].array != len(call.inputs[1].array):  # Only XLA pads the boxes.
            return None
        return lambda backend, *xs: backend.indices_from_counts("roi_align", *xs[:3], "rows")
    if op == "MoveChannels":
        return None
    if op == "MaxUnpool":
        return lambda backend, values, mask, extent: backend.max_unpool(
            values, mask, extent.shape[:2]
        )
    options = options_of(call)
    if isinstance(options, SamplingOptions):
        return lambda backend, *xs: backend.sum_at_points(
            xs[:-2], xs[-2], xs[-1] if options.has_weights else None, options
        )
    if isinstance(options, RoiOptions):
        return lambda backend, *xs: backend.pool(xs[:-2], *xs[-2:], options)
    if op == "BoxIou":
        return lambda backend, *xs: backend.box_iou(
            *xs[:2], xs[2] if attrs["ragged"] else None, options
        )
    if op.startswith("Nms"):
        return lambda backend, *xs: backend.nms(
            *xs[:2], xs[2] if attrs["class_aware"] else None, options, xs[3:] or None
        )
    if op.startswith("MulticlassNms"):
        return lambda backend, *xs: backend.multiclass_nms(*xs[:2], options, xs[2:] or None)
    if op.startswith("Paste"):
        return lambda backend, *xs: backend.paste_masks(*xs[:2], xs[2].shape[:2], options)
    return lambda backend, *xs: getattr(backend, options.function)(*xs, options)


def is_quick(call):
    maps = [x.shape for x, _ in call.inputs if x.ndim == 4 and x.size]
    if call.op == "CropMasks":
        maps = [shape[1:] for shape in maps]
    searches_samples = call.attrs.get("mode") == "max" and call.attrs.get("sampling_ratio", 0) > 30
    if call.op == "DeformableAttention":
        return 4 * np.prod(call.inputs[-1].array.shape[3:]) <= MOST_STEPS
    if call.op.startswith("Rotated"):
        across = 2 * max((shape[1] + shape[2] for shape in maps), default=0)
        return 4 * (call.attrs["sampling_ratio"] or across) ** 2 <= MOST_STEPS
    return not searches_samples and all(shape[1] * shape[2] <= MOST_STEPS for shape in maps)


def run(backend, function, inputs):
    floats = [x for x in inputs if x.dtype.is_floating]
    with tf.GradientTape() as tape:
        tape.watch(floats)
        outputs = [x for x in tf.nest.flatten(function(backend, *inputs)) if x is not None]
    gradients = []
    if outputs[0].dtype.is_floating:
        upstream = np.random.default_rng(0).uniform(-1, 1, outputs[0].shape)
        gradients = tape.gradient(outputs[0], floats, tf.cast(upstream, outputs[0].dtype))
    return outputs, gradients


def largest_finite(array):
    return float(np.abs(array[np.isfinite(array)], dtype=float).max(initial=0))


def is_at_points(call):
    return call.op.startswith(("GridSample", "Deform"))


def largest_term(call):
    """Of the sums that make the results. It is infinite where their order decides overflow."""
    if not is_at_points(call):
        return max([*map(largest_finite, summed(call)), 1])
    *maps, _, weights = (x for x, _ in call.inputs[: call.attrs["levels"] + 2])
    upstream = [call.inputs[-1].array] * call.op.endswith("Grad")
    if not all(np.isfinite(x).all() for x in (weights, *upstream)):
        return np.inf
    factors = maps, [weights], upstream
    return np.prod([max([*map(largest_finite, arrays), 1]) for arrays in factors])


def summed(call):
    """The inputs that results are weighted sums of."""
    if call.op.startswith("Paste"):
        return [call.inputs[0].array]
    return [
        x for x, _ in call.inputs if x.ndim == 4 and x.dtype.kind != "i" and "Nms" not in call.op
    ]


def compare(call):
    """Returns whether it did."""
    function = as_backend_call(call)
    if function is None or not is_quick(call):
        return False
    inputs = tensors_for(call)
    try:
        outputs, gradients = run(functions_of("native"), function, inputs)
    except tf.errors.ResourceExhaustedError:  # The gradient of an empty map with huge sides.
        return False
    stock_outputs, stock_gradients = run(functions_of("portable"), function, inputs)

    scale = largest_term(call)
    for ours, stock in zip(outputs, stock_outputs, strict=True):
        assert (ours.shape, ours.dtype) == (stock.shape, stock.dtype), (call.op, call.attrs)
        if ours.dtype.is_integer or scale < 1e30:
            assert_close(stock, ours, scale, call)
    tame = all(np.all(np.abs(x) <= 20) for x, dtype in call.inputs if "float" in dtype)
    for k, (ours, stock) in enumerate(zip(gradients, stock_gradients, strict=True)):
        is_of_map = k < call.attrs.get("levels", 1) and inputs[k].shape.rank == 4
        if is_at_points(call) and inputs[k].shape == [0]:  # Stands for no weights.
            continue
        assert (ours is None) == (stock is None), (call.op, call.attrs)
        # The gradient of a box is a sum of differences, which hostile values make meaningless.
        if ours is not None and scale < 1e30 and (tame or is_of_map):
            assert_close(stock, ours, max(largest_finite(to_numpy(ours)), 1), call)
    return True


def assert_close(stock, ours, scale, call):
    error = RELATIVE_ERROR.get(ours.dtype.name, 0) * 2
    message = f"{call.op} with {call.attrs}"
    np.testing.assert_allclose(
        to_numpy(stock), to_numpy(ours), error, error * scale, err_msg=message
    )
