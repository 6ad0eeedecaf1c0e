"""Random calls of the ops, and how to check their results."""

import dataclasses

import numpy as np

from tests.fuzz.oracles import MOST_STEPS, has_small_maps, is_finite, largest_finite, options_of
from tests.harness.client import RawCall
from tests.ops import REFERENCES
from tests.ops.sampling.cases import MODES, PADDINGS
from tests.ops.sampling.raw_ops import gradient_calls
from tests.ops.sampling.reference import deform_columns
from tests.support.inputs import real_of
from tf_roi_ops._ops.sampling import native, portable

BACK_ENDS = native, portable


def fuzz(g, run, op, maps, points, weights, attrs, reach):
    dtype = g.feature_type()
    inputs = [
        *(g.tensor(shape, dtype) for shape in maps),
        g.tensor(points, real_of(dtype), *reach),
        g.tensor(weights, real_of(dtype), -1, 2),
    ]
    forward = RawCall(op, inputs, attrs | {"levels": len(maps)}, [dtype])
    [values] = run(*forward)
    if not attrs.get("channels_first"):  # The gradients take only channels last.
        for call in gradient_calls(forward, g.tensor(values.shape, dtype)):
            run(*call)


def fuzz_grid(g, run):
    shape = g.lengths(4)
    grid = [shape[0], *g.lengths(g.pick(0, 1, 2, 2)), 2]
    if g.chance(0.5) and max(shape) < 100:  # Few channels, and points enough to fill vectors.
        shape[3], grid[1:-1] = g.pick(1, 2, 3, 4), [g.pick(16, 17, 31, 50, 150)]
    attrs = {"align_corners": g.chance(0.5), "padding": g.pick(*PADDINGS), "mode": g.pick(*MODES)}
    attrs["channels_first"] = g.chance(0.3)
    if attrs["channels_first"]:
        shape.insert(1, shape.pop())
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


ROUNDS = {fuzz_grid: 1.5, fuzz_attention: 1.5, fuzz_columns: 1.5}


def on_back_end(call):
    if call.op == "DeformableAttention":
        is_quick = 4 * np.prod(call.inputs[-1].array.shape[3:]) <= MOST_STEPS
    else:
        is_quick = has_small_maps(call)
    if call.op.endswith("Grad") or call.attrs.get("channels_first") or not is_quick:
        return None
    options = options_of(call)
    return lambda backend, *xs: backend.sum_at_points(
        xs[:-2], xs[-2], xs[-1] if options.has_weights else None, options
    )


def expected(call, inputs):
    op, levels = call.op.removesuffix("Grad").removesuffix("Point"), call.attrs["levels"]
    maps, (points, weights, *upstream) = inputs[:levels], inputs[levels:]
    given = dataclasses.asdict(options_of(call._replace(op=op)))
    if op == "GridSample":
        given["data_format"] = (
            "channels_first" if call.attrs.get("channels_first") else "channels_last"
        )
        outputs, gradients = REFERENCES["grid_sample"](*maps, points, **given)
    elif op == "DeformableAttention":
        outputs, gradients = REFERENCES["deformable_attention"](maps, points, weights, **given)
    else:
        given["padding"] = "same" if given.pop("same") else given["padding"]
        mask = weights if given.pop("modulated") else None
        outputs, gradients = deform_columns(*maps, points, mask, **given)
    if not upstream:
        return outputs
    of_maps, *of_rest = (gradient(*upstream) for gradient in gradients.values())
    if not call.op.endswith("PointGrad"):
        return of_maps if op == "DeformableAttention" else [of_maps]
    return of_rest[: 1 + (weights.size > 0)] if all(map(is_finite, maps)) else None


def largest_term(call):
    """It is infinite where their order decides overflow."""
    *maps, _, weights = (x for x, _ in call.inputs[: call.attrs["levels"] + 2])
    upstream = [call.inputs[-1].array] * call.op.endswith("Grad")
    if not all(np.isfinite(x).all() for x in (weights, *upstream)):
        return np.inf
    factors = maps, [weights], upstream
    return np.prod([max([*map(largest_finite, arrays), 1]) for arrays in factors])
