"""max_pool_with_mask and max_unpool."""

import itertools
import math
from dataclasses import replace

import numpy as np

from tests.cases.case import Case, Result, stated
from tests.cases.formulas import first_maximum, pair
from tests.cases.inputs import (
    CHANNELS,
    DTYPES,
    INF,
    MAP,
    NAN,
    SUBNORMALS,
    floats,
    ints,
    ones,
    ramp,
    random_map,
)
from tests.families.family import Family, WrongValueError
from tests.harness.client import RawCall, Typed
from tests.harness.lowering import check_reread, op_and_attrs


def windows(size, length, stride, padding, ceil_mode):
    if padding == "same":
        count = math.ceil(size / stride)
        padding = max((count - 1) * stride + length - size, 0) // 2
    else:
        padding = 0 if padding == "valid" else padding
        count = (math.ceil if ceil_mode else math.floor)((size + 2 * padding - length) / stride) + 1
    starts = [k * stride - padding for k in range(count) if k * stride - padding < size]
    return [np.arange(max(start, 0), min(start + length, size)) for start in starts]


def max_pool_with_mask(features, pool_size, strides=None, *, padding=0, ceil_mode=False):
    images, height, width, channels = features.shape
    rules = zip(
        (height, width), pair(pool_size), pair(strides or pool_size), pair(padding), strict=True
    )
    rows, columns = (windows(*rule, ceil_mode) for rule in rules)
    pixels = features.reshape(images, height * width, channels).transpose(1, 0, 2)
    values = np.zeros((images, len(rows), len(columns), channels))
    mask = np.zeros(values.shape, np.int32)
    for i, j in np.ndindex(len(rows), len(columns)):
        cells = (rows[i][:, None] * width + columns[j]).ravel()
        values[:, i, j], winners = first_maximum(pixels[cells])
        mask[:, i, j] = cells[winners]

    def gradient(upstream):
        sums = np.zeros(features.shape)
        n, _, _, c = np.indices(mask.shape)
        np.add.at(sums, (n, mask // width, mask % width, c), upstream)
        return sums

    return [values, mask], {"features": gradient}


def max_unpool(values, mask, output_size):
    height, width = pair(output_size)
    stays = {
        (n, *divmod(int(mask[n, i, j, c]), width), c): (n, i, j, c)
        for n, i, j, c in np.ndindex(mask.shape)
        if mask[n, i, j, c] >= 0
    }
    unpooled = np.zeros((len(values), height, width, values.shape[3]))
    for cell, source in stays.items():
        unpooled[cell] = values[source]

    def gradient(upstream):
        gathered = np.zeros(values.shape)
        for cell, source in stays.items():
            gathered[source] = upstream[cell]
        return gathered

    return [unpooled], {"values": gradient}


def edge_cases():
    winners = [6, 8, 9, 16, 18, 19, 21, 23, 24]
    values, mask = floats(winners, (1, 3, 3, 1)), ints(winners, (1, 3, 3, 1))
    options = {"pool_size": 2, "padding": "same"}
    yield stated(
        "odd-sizes", "max_pool_with_mask", {"features": ramp(1, 5, 5, 1)}, options, values, mask
    )
    expected = ramp(1, 5, 5, 1) * np.isin(ramp(1, 5, 5, 1), winners)
    yield stated(
        "odd-sizes", "max_unpool", {"values": values, "mask": mask}, {"output_size": 5}, expected
    )
    inputs = {"values": floats([5, 5], (1, 1, 2, 1)), "mask": ints([1, 1], (1, 1, 2, 1))}
    yield stated(
        "repeated-mask",
        "max_unpool",
        inputs,
        {"output_size": (1, 3)},
        floats([0, 5, 0], (1, 1, 3, 1)),
        upstream=floats([1, 2, 3], (1, 1, 3, 1)),
        values=floats([0, 2], (1, 1, 2, 1)),
    )
    for side, window in [(1, 2), (2, 3)]:
        options = {"pool_size": window, "strides": 2, "ceil_mode": True}
        inputs = {"features": ramp(1, side, side, 1) + 1}
        yield Case(
            f"window-past-the-map{side}", "max_pool_with_mask", inputs, options, ("features",)
        )
    for shape in [(0, 4, 4, 2), (1, 4, 4, 0)]:
        name = "empty" + "".join(map(str, shape))
        yield Case(
            name, "max_pool_with_mask", {"features": ramp(*shape)}, {"pool_size": 2}, ("features",)
        )
    inputs = {"values": ramp(1, 0, 2, 3), "mask": ints(ramp(1, 0, 2, 3))}
    yield Case("no-values", "max_unpool", inputs, {"output_size": 2}, ("values",))


def maximum_cases():
    inputs = {"features": floats([NAN, 1, NAN, NAN, -INF, -INF, 2, 2], (1, 1, 8, 1))}
    results = floats([1, -INF, -INF, 2], (1, 1, 4, 1)), ints([1, 2, 4, 6], (1, 1, 4, 1))
    yield stated("nan-never-wins", "max_pool_with_mask", inputs, {"pool_size": (1, 2)}, *results)
    for dtype, rising in SUBNORMALS.items():
        inputs, options = {"features": rising.reshape(1, 1, 4, 1)}, {"pool_size": (1, 4)}
        results = np.zeros((1, 1, 1, 1), dtype), ints(0, (1, 1, 1, 1))
        case = stated(f"subnormal-{dtype}", "max_pool_with_mask", inputs, options, *results)
        yield replace(case, dtype=dtype)


def seeded_cases():
    windows = [
        {"pool_size": 2},
        {"pool_size": 3, "strides": 2, "padding": "same"},
        {"pool_size": (3, 2), "strides": (2, 3), "padding": 1, "ceil_mode": True},
        {"pool_size": (4, 1), "strides": (1, 3), "padding": (3, 0)},
        {"pool_size": 2, "strides": 3, "padding": "valid", "ceil_mode": True},
    ]
    for k, (dtype, channels) in enumerate(itertools.product(DTYPES, CHANNELS)):
        rng, name = np.random.default_rng(k), f"{channels}channels-{dtype}"
        features = random_map(rng, (2, 7, 9 + k % 2 * 30, channels), dtype, ties=True)
        features[rng.uniform(size=features.shape) < 0.2] = [np.nan, -np.inf][k % 2]
        yield Case(
            name, "max_pool_with_mask", {"features": features}, windows[k % 5], ("features",), dtype
        )
        shape = (1 + k % 2, 3, 4, channels)
        inputs = {
            "values": random_map(rng, shape, dtype),
            "mask": rng.integers(-1, 15, shape, np.int32),
        }
        yield Case(name, "max_unpool", inputs, {"output_size": (5, 3)}, ("values",), dtype)
    # Rows of few channels are pooled a stretch at a time.
    for k, (window, channels) in enumerate(zip(windows, (1, 3, 7, 2, 5), strict=True)):
        features = random_map(np.random.default_rng(k), (1, 3, 1100, channels), "float32")
        yield Case(f"wide{k}", "max_pool_with_mask", {"features": features}, window, ("features",))


def unpooling_cases():
    """Masks that stay in small windows, as pooling's do, and masks that point anywhere."""
    windows = [(2, 2), (3, 2), (3, 1), (2, 5), (40, 2)]
    for k, ((window, stride), dtype) in enumerate(itertools.product(windows, DTYPES[:3])):
        rng, shape = np.random.default_rng(k), (2, 6, 7, [8, 3, 24, 1][k % 4])
        height, width = 6 * stride - k % 2, 7 * stride + k % 3
        down, across = rng.integers(0, window, (2, *shape)) - (window - 1) // 2
        rows = np.clip(np.arange(6)[:, None, None] * stride + down, 0, height - 1)
        columns = np.clip(np.arange(7)[:, None] * stride + across, 0, width - 1)
        mask = np.where(rng.random(shape) < 0.1, -1, rows * width + columns).astype(np.int32)
        inputs = {"values": random_map(rng, shape, dtype), "mask": mask}
        name, options = f"window{window}by{stride}-{dtype}", {"output_size": (height, width)}
        yield Case(name, "max_unpool", inputs, options, ("values",), dtype)


GOOD_CALLS = {
    "max_pool_with_mask": {"features": MAP, "pool_size": 2},
    "max_unpool": {"values": MAP, "mask": ones(1, 4, 5, 6, dtype=np.int32), "output_size": 3},
}
BAD_CALLS = {
    "max_pool_with_mask": [
        ({"pool_size": 5}, ValueError, "got a height of 5 for a padded height of 4"),
        ({"pool_size": 6, "strides": 2, "ceil_mode": True}, ValueError, "must fit the padded map"),
        ({"padding": 2}, ValueError, "padding must be less than pool_size"),
        ({"padding": "full"}, ValueError, "padding must be one of 'valid', 'same'"),
        ({"strides": 0}, ValueError, "strides must be a height and a width from 1"),
    ],
    "max_unpool": [
        (
            {"output_size": 1},
            WrongValueError,
            "mask[0, 0, 0, 0] must be -1 or one of the 1 cells of the output, got 1",
        ),
        (
            {"mask": np.full(MAP.shape, 2**32)},
            WrongValueError,
            "mask[0, 0, 0, 0] must be -1 or one of the 9 cells",
        ),
        (
            {"mask": ones(1, 4, 4, 6, dtype=np.int32)},
            ValueError,
            "mask must have shape [N, h, w, C] with",
        ),
        ({"output_size": -1}, ValueError, "output_size must be from 0"),
        ({"output_size": 2**16}, ValueError, "height times the width of output_size"),
    ],
}


def as_raw_ops(case, run, second_order):
    if case.function == "max_unpool":
        return unpool_as_raw_ops(case, run)
    _, attrs = op_and_attrs(case)
    features = Typed(case.inputs["features"], case.dtype)
    outputs = run(RawCall("MaxPoolWithMask", [features], attrs, [case.dtype, "int32"]))
    gradients, mask = {}, Typed(outputs[1], "int32")
    if case.wrt:
        inputs = [features, Typed(case.upstream, case.dtype), mask]
        [gradients["features"]] = run(RawCall("MaxPoolWithMaskGrad", inputs, attrs, [case.dtype]))
    if second_order:
        call = RawCall("MaxPoolWithMaskAtArgmax", [features, mask], attrs, [case.dtype])
        check_reread(run(call)[0], outputs[0])
    return Result(outputs, gradients)


def unpool_as_raw_ops(case, run):
    mask = Typed(case.inputs["mask"], "int32")
    extent = Typed(np.zeros((*pair(case.options["output_size"]), 0)), "float32")
    inputs = [Typed(case.inputs["values"], case.dtype), mask, extent]
    outputs, gradients = run(RawCall("MaxUnpool", inputs, {}, [case.dtype])), {}
    if case.wrt:
        inputs = [Typed(case.upstream, case.dtype), mask]
        [gradients["values"]] = run(RawCall("MaxUnpoolGrad", inputs, {}, [case.dtype]))
    return Result(outputs, gradients)


def fuzz_pool(g, run):
    dtype, shape, window = g.feature_type(), g.lengths(4), g.size()
    attrs = {
        "pool_size": window,
        "strides": g.size(),
        "padding": [g.random.randrange(min(n, 30)) for n in window],
        "same": g.chance(0.3),
        "ceil_mode": g.chance(0.5),
    }
    features = g.tensor(shape, dtype)
    values, _ = run("MaxPoolWithMask", [features], attrs, [dtype, "int32"])
    mask = g.tensor(values.shape, "int32", -1, shape[1] * shape[2])
    run("MaxPoolWithMaskGrad", [features, g.tensor(values.shape, dtype), mask], attrs, [dtype])
    run("MaxPoolWithMaskAtArgmax", [features, mask], attrs, [dtype])


def fuzz_unpool(g, run):
    dtype, shape, size = g.feature_type(), g.lengths(4), g.lengths(2)
    mask = g.tensor(shape, "int32", -1, math.prod(size))
    run("MaxUnpool", [g.tensor(shape, dtype), mask, g.tensor([*size, 0], "float32")], {}, [dtype])
    run("MaxUnpoolGrad", [g.tensor([shape[0], *size, shape[3]], dtype), mask], {}, [dtype])


FAMILY = Family(
    references=[max_pool_with_mask, max_unpool],
    edge_cases=[edge_cases, maximum_cases],
    seeded_cases=[seeded_cases, unpooling_cases],
    good_calls=GOOD_CALLS,
    bad_calls=BAD_CALLS,
    as_raw_ops=as_raw_ops,
    fuzz_rounds={fuzz_pool: 2, fuzz_unpool: 2},
)
