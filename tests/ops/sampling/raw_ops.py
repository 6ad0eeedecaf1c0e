"""Runs a case as calls of the raw ops."""

from dataclasses import replace
from functools import partial

import numpy as np

from tests.harness.client import RawCall, Typed
from tests.harness.lowering import options_class
from tests.ops.sampling.reference import Product
from tests.support.case import Result, rounded
from tests.support.inputs import ones, real_of

# By function: its op, and the names of the points and the weights.
OPS = {
    "grid_sample": ("GridSample", "grid", None),
    "deformable_attention": ("DeformableAttention", "points", "weights"),
    "deform_conv2d": ("DeformColumns", "offsets", "mask"),
}


def gradient_calls(forward, upstream):
    op, inputs, attrs, [dtype] = forward
    inputs, attrs = [*inputs, upstream], {k: x for k, x in attrs.items() if k != "channels_first"}
    return (
        RawCall(f"{op}Grad", inputs, attrs, [dtype] * attrs["levels"]),
        RawCall(f"{op}PointGrad", inputs, attrs, [real_of(dtype)] * 2),
    )


def move_channels(run, maps, dtype, to_front):
    return run(RawCall("MoveChannels", [Typed(maps, dtype)], {"to_front": to_front}, [dtype]))[0]


def with_channels_first(case, run):
    move = partial(move_channels, run, dtype=case.dtype)
    features, upstream = (move(x, to_front=False) for x in (case.inputs["features"], case.upstream))
    inputs = case.inputs | {"features": features}
    options = {k: x for k, x in case.options.items() if k != "data_format"}
    last = replace(case, inputs=inputs, options=options, given_upstream=upstream)
    gradients = as_raw_ops(last, run, False).gradients
    gradients["features"] = move(gradients["features"], to_front=True)
    reals = [Typed(x, real_of(case.dtype)) for x in (inputs["grid"], ones(0))]
    attrs = options_class("GridSample")(**options).attributes()
    attrs |= {"levels": 1, "channels_first": True}
    maps = Typed(case.inputs["features"], case.dtype)
    return Result(run(RawCall("GridSample", [maps, *reals], attrs, [case.dtype])), gradients)


def as_raw_ops(case, run, second_order):
    if "data_format" in case.options:
        return with_channels_first(case, run)
    (op, points, weights), inputs, options = OPS[case.function], case.inputs, dict(case.options)
    is_pyramid, kernel = isinstance(inputs["features"], list), inputs.get("kernel")
    maps = inputs["features"] if is_pyramid else [inputs["features"]]
    if kernel is not None:
        options |= {"kernel_size": kernel.shape[:2], "modulated": weights in inputs}
    attrs = options_class(op)(**options).attributes() | {"levels": len(maps)}
    if op == "GridSample":
        attrs["channels_first"] = False
    reals = [Typed(x, real_of(case.dtype)) for x in (inputs[points], inputs.get(weights, ones(0)))]
    dtype = case.result_dtype or case.dtype
    forward = RawCall(op, [*(Typed(x, dtype) for x in maps), *reals], attrs, [dtype])
    [values] = run(forward)
    product = None if kernel is None else Product(values, kernel)
    outputs = [product.result() if product else values]
    if not case.wrt:
        return Result(outputs, {})

    upstream, of_kernel = product.gradients(case.upstream) if product else (case.upstream, None)
    calls = gradient_calls(forward, Typed(rounded(upstream, case.dtype), case.dtype))
    of_maps = run(calls[0])
    if options.get("mode") == "nearest":  # The package needs no op for these zeros.
        of_points, of_weights = np.zeros_like(inputs[points]), None
    else:
        of_points, of_weights = run(calls[1])
    gradients = {
        "features": of_maps if is_pyramid else of_maps[0],
        "kernel": of_kernel,
        points: of_points,
        weights: of_weights,
    }
    return Result(outputs, {name: gradients[name] for name in case.wrt})
