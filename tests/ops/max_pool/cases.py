"""Inputs that broke other libraries, and random ones."""

import itertools
from dataclasses import replace

import numpy as np

from tests.support.case import Case, stated
from tests.support.inputs import (
    CHANNELS,
    DTYPES,
    INF,
    NAN,
    SUBNORMALS,
    floats,
    ints,
    ramp,
    random_map,
)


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
    for ceil_mode in (False, True):
        options = {"pool_size": (2, 3), "padding": (1, 0), "ceil_mode": ceil_mode}
        name, inputs = f"only-padding-{ceil_mode}", {"features": ramp(2, 0, 7, 3)}
        yield Case(name, "max_pool_with_mask", inputs, options, ("features",))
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


def threaded_cases():
    rng = np.random.default_rng(0)
    features, options = random_map(rng, (1, 90, 70, 40), "float32"), {"pool_size": 3, "strides": 2}
    yield Case("large", "max_pool_with_mask", {"features": features}, options, ("features",))
    inputs = {"values": features, "mask": rng.integers(-1, 8000, features.shape)}
    yield Case("large", "max_unpool", inputs, {"output_size": (100, 80)}, ("values",))
