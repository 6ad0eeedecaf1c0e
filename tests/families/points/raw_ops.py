from dataclasses import replace
from functools import partial

from tests.cases.case import Result, rounded
from tests.cases.inputs import ones, real_of
from tests.families.points.reference import Product
from tests.harness.client import RawCall, Typed
from tests.harness.lowering import options_class

# By function: its op, and the names of the points and the weights.
OPS = {
    "grid_sample": ("GridSample", "grid", None),
    "deformable_attention": ("DeformableAttention", "points", "weights"),
    "deform_conv2d": ("DeformColumns", "offsets", "mask"),
}


def gradient_calls(forward, upstream):
    op, inputs, attrs, [dtype] = forward
    inputs = [*inputs, upstream]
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
    last = replace(case, inputs=inputs, options={}, given_upstream=upstream)
    [values], gradients = as_raw_ops(last, run, False)
    gradients["features"] = move(gradients["features"], to_front=True)
    return Result([move(values, to_front=True)], gradients)


def as_raw_ops(case, run, second_order):
    if "data_format" in case.options:
        return with_channels_first(case, run)
    (op, points, weights), inputs, options = OPS[case.function], case.inputs, dict(case.options)
    is_pyramid, kernel = isinstance(inputs["features"], list), inputs.get("kernel")
    maps = inputs["features"] if is_pyramid else [inputs["features"]]
    if kernel is not None:
        options |= {"kernel_size": kernel.shape[:2], "modulated": weights in inputs}
    attrs = options_class(op)(**options).attributes() | {"levels": len(maps)}
    reals = [Typed(x, real_of(case.dtype)) for x in (inputs[points], inputs.get(weights, ones(0)))]
    forward = RawCall(op, [*(Typed(x, case.dtype) for x in maps), *reals], attrs, [case.dtype])
    [values] = run(forward)
    product = None if kernel is None else Product(values, kernel)
    outputs = [product.result() if product else values]
    if not case.wrt:
        return Result(outputs, {})

    upstream, of_kernel = product.gradients(case.upstream) if product else (case.upstream, None)
    calls = gradient_calls(forward, Typed(rounded(upstream, case.dtype), case.dtype))
    of_maps, (of_points, of_weights) = map(run, calls)
    gradients = {
        "features": of_maps if is_pyramid else of_maps[0],
        "kernel": of_kernel,
        points: of_points,
        weights: of_weights,
    }
    return Result(outputs, {name: gradients[name] for name in case.wrt})


def fuzz(g, run, op, maps, points, weights, attrs, reach):
    dtype = g.feature_type()
    inputs = [
        *(g.tensor(shape, dtype) for shape in maps),
        g.tensor(points, real_of(dtype), *reach),
        g.tensor(weights, real_of(dtype), -1, 2),
    ]
    forward = RawCall(op, inputs, attrs | {"levels": len(maps)}, [dtype])
    [values] = run(*forward)
    for call in gradient_calls(forward, g.tensor(values.shape, dtype)):
        run(*call)


def fuzz_grid(g, run):
    shape = g.lengths(4)
    grid = [shape[0], *g.lengths(g.pick(0, 1, 2, 2)), 2]
    attrs = {"align_corners": g.chance(0.5), "padding": g.pick("zeros", "border")}
    fuzz(g, run, "GridSample", [shape], grid, [0], attrs, (-1.5, 1.5))


def fuzz_attention(g, run):
    images, queries, heads, depth = g.lengths(4)
    maps = [[images, *g.lengths(2), heads * depth] for _ in range(g.pick(1, 2, 3))]
    counts = [g.pick(0, 1, 2, 70) for _ in maps] * g.chance(0.5)
    weights = [images, queries, heads, *([sum(counts)] if counts else [len(maps), g.length()])]
    attrs = {"points_per_level": counts}
    fuzz(g, run, "DeformableAttention", maps, [*weights, 2], weights, attrs, (-0.3, 1.3))


def fuzz_columns(g, run):
    (images, *size, depth), groups = g.lengths(4), g.pick(1, 1, 2, 3)
    kernel, strides, dilation = ([g.pick(1, 2, 3), g.pick(1, 1, 4)] for _ in range(3))
    same, modulated = g.chance(0.3), g.chance(0.5)
    padding = [0, 0] if same else [g.pick(0, 1, 5), g.pick(0, 2)]
    outputs = [
        -(-n // s) if same else max(n + 2 * p - (k - 1) * d - 1 + s, 0) // s
        for n, k, s, p, d in zip(size, kernel, strides, padding, dilation, strict=True)
    ]
    mask = [images, *outputs, groups * kernel[0] * kernel[1]]
    attrs = {"kernel_size": kernel, "strides": strides, "padding": padding, "same": same}
    attrs |= {"dilation_rate": dilation, "modulated": modulated}
    maps, offsets = [[images, *size, groups * depth]], [*mask[:3], 2 * mask[3]]
    fuzz(g, run, "DeformColumns", maps, offsets, mask if modulated else [0], attrs, (-3, 3))


def fuzz_layout(g, run):
    dtype = g.feature_type()
    run("MoveChannels", [g.tensor(g.lengths(4), dtype)], {"to_front": g.chance(0.5)}, [dtype])
