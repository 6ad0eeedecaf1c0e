"""Inputs that broke other libraries, and random ones."""

import itertools
from dataclasses import replace

import numpy as np

from tests.support.case import Case, Result, stated
from tests.support.inputs import CHANNELS, DTYPES, INF, NAN, floats, ones, ramp, random_map, real_of


def with_gradients(name, function, inputs, options, dtype="float32"):
    # A convolution rounds its columns to the type, and then they cancel.
    cancels = function == "deform_conv2d"
    return Case(name, function, inputs, options, tuple(inputs), dtype, cancels=cancels)


def warp(name, dtype, shape, rows, **options):
    rng = np.random.default_rng([*shape, *rows])
    grid = rng.uniform(-1.3, 1.3, (shape[0], *rows, 2)).astype(real_of(dtype))
    inputs = {"features": random_map(rng, shape, dtype), "grid": grid}
    return with_gradients(name, "grid_sample", inputs, options, dtype)


def attention(name, dtype, sizes, depth, shape, **options):
    """`shape` is that of the weights."""
    rng = np.random.default_rng([depth, *shape])
    inputs = {
        "features": [random_map(rng, (shape[0], *size, shape[2] * depth), dtype) for size in sizes],
        "points": rng.uniform(-0.2, 1.2, (*shape, 2)).astype(real_of(dtype)),
        "weights": rng.uniform(-0.5, 1, shape).astype(real_of(dtype)),
    }
    return with_gradients(name, "deformable_attention", inputs, options, dtype)


def convolution(name, dtype, shape, kernel, outputs, offset_groups=1, masked=True, **options):
    rng, real = np.random.default_rng([*shape, *kernel]), real_of(dtype)
    taps = (shape[0], *outputs, offset_groups * kernel[0] * kernel[1])
    inputs = {
        "features": random_map(rng, shape, dtype),
        "offsets": rng.normal(0, 1.5, (*taps[:3], 2 * taps[3])).astype(real),
        "kernel": random_map(rng, kernel, dtype) / 4,
    }
    if masked:
        inputs["mask"] = rng.random(taps).astype(real)
    return with_gradients(name, "deform_conv2d", inputs, options, dtype)


def with_inputs(case, **inputs):
    return replace(case, inputs=case.inputs | inputs)


WILD = floats([NAN, INF, -INF, 3e38, -3e38, 2**31, -1, 1, 0, 0.25])
WILD_PAIRS = floats(list(itertools.product(WILD, WILD)))


def reported_cases():
    inputs = {
        "features": ramp(1, 3, 3, 1),
        "offsets": ones(1, 3, 3, 1) * floats([1, 0]),
        "kernel": ones(1, 1, 1, 1),
    }
    moved = floats([3, 4, 5, 6, 7, 8, 0, 0, 0], (1, 3, 3, 1))
    yield stated("offset-order", "deform_conv2d", inputs, {}, moved)
    inputs = {
        "features": [ramp(1, 2, 4, 1)],
        "points": floats([0.625, 0.25], (1, 1, 1, 1, 1, 2)),
        "weights": ones(1, 1, 1, 1, 1),
    }
    yield stated("x-first", "deformable_attention", inputs, {}, floats([[[2]]]))
    # In bfloat16 the point would be 0.9023, and read 0.97.
    stripes = {
        "features": [ramp(1, 1, 200, 1) % 2 * -1 + 1],
        "points": floats([0.9013, 0.5], (1, 1, 1, 1, 1, 2)),
    }
    case = stated("fine", "deformable_attention", inputs | stripes, {}, floats([[[0.76]]]))
    yield replace(case, dtype="bfloat16")


def hostile_cases():
    for align, padding, size in itertools.product(
        [False, True], ["zeros", "border"], [(4, 5), (1, 1)]
    ):
        name, options = (
            f"wild-{align}-{padding}{size}",
            {"align_corners": align, "padding": padding},
        )
        yield with_inputs(
            warp(name, "float32", (1, *size, 3), (100,), **options), grid=WILD_PAIRS[None]
        )
    case = attention("wild", "float32", [(4, 6), (2, 2)], 4, (1, 25, 2, 2, 1))
    yield with_inputs(case, points=WILD_PAIRS.reshape(1, 25, 2, 2, 1, 2))
    case = convolution("wild", "float32", (1, 5, 6, 2), (1, 2, 2, 2), (5, 5), 2)
    yield replace(
        with_inputs(case, offsets=WILD_PAIRS.reshape(1, 5, 5, 8)),
        wrt=("features", "offsets", "mask"),
    )
    case = convolution("whole-pixels", "float32", (1, 4, 5, 3), (3, 3, 3, 2), (4, 5), padding=1)
    yield with_inputs(case, offsets=case.inputs["offsets"].round())

    # Zeros round the map are not a pixel with a weight of 0, and each channel keeps to itself.
    case = warp("infinite", "float32", (1, 2, 2, 4), (4,))
    case = with_inputs(case, grid=floats([[(-0.9, -0.9), (0.1, 0.1), (0.2, 0.2), (9, 9)]]))
    case.inputs["features"][0, 1, 1, 0] = INF
    upstream = floats([[(1, 1, 1, 1e-9), (INF, INF, NAN, 1e-9), (1, -INF, 1, 0), (NAN,) * 4]])
    yield replace(case, wrt=("features",), given_upstream=upstream, error=1e-5)

    case = warp("one-pixel", "float32", (1, 3, 4, 8), (700,))
    yield with_inputs(case, grid=case.inputs["grid"] / 100)
    inputs = {
        "features": [ones(1, 3, 3, 1)],
        "points": ones(1, 1, 1, 1, 300, 2) * np.float32(0.41),
        "weights": ones(1, 1, 1, 1, 300) / 300,
    }
    yield Case(
        "long", "deformable_attention", inputs, {}, given=Result([ones(1, 1, 1)], {}), error=1e-5
    )


def empty_cases():
    for shape, rows in [
        ((0, 3, 4, 2), (5,)),
        ((2, 3, 4, 2), (0, 3)),
        ((2, 0, 4, 2), (5,)),
        ((2, 3, 4, 0), (5,)),
    ]:
        yield warp(f"empty{shape}{rows}", "float32", shape, rows, padding="border")
    for shape in [(0, 3, 2, 2, 2), (1, 0, 2, 2, 2), (1, 3, 2, 2, 0), (1, 3, 2, 2, 2)]:
        yield attention(f"empty{shape}", "float32", [(3, 4), (0, 2)], 2, shape)
    yield convolution("no-images", "float32", (0, 4, 4, 2), (3, 3, 2, 2), (2, 2))
    yield convolution("no-outputs", "float32", (1, 2, 4, 2), (3, 3, 1, 2), (0, 2))


def seeded_cases():
    for k, (channels, dtype) in enumerate(zip(CHANNELS * 2, itertools.cycle(DTYPES))):
        options = {"align_corners": k % 2 == 1, "padding": ["zeros", "zeros", "border"][k % 3]}
        rows = [(5, 7), (), (9,), (2, 3, 2)][k // 2 % 4]
        yield warp(f"seed{k}", dtype, (2, 6, 9, channels), rows, **options)
    for k, (depth, dtype) in enumerate(zip([32, 8, 3, 1, 10, 24, 40, 16], itertools.cycle(DTYPES))):
        options = {"points_per_level": [2, 0, 3]} if k % 3 == 0 else {}
        shape = (2, 7, 1 + k % 3, *([5] if options else [3, 2]))
        yield attention(f"seed{k}", dtype, [(6, 9), (3, 5), (1, 2)], depth, shape, **options)
    windows = [
        ((3, 3), (6, 7), {"padding": 1}),
        ((2, 3), (3, 3), {"padding": "same", "strides": (2, 3)}),
        ((3, 2), (2, 4), {"padding": "valid", "dilation_rate": (2, 3)}),
        ((4, 1), (6, 7), {"padding": "same", "dilation_rate": 3}),
        ((1, 3), (5, 3), {"padding": (2, 0), "strides": 2}),
    ]
    for k, (dtype, (size, outputs, options)) in enumerate(
        zip(DTYPES * 2, itertools.cycle(windows))
    ):
        kernel, offset_groups = (*size, [24, 8, 12][k % 3], 6), [1, 3, 2, 8, 1][k % 5]
        yield convolution(
            f"seed{k}", dtype, (2, 6, 7, 24), kernel, outputs, offset_groups, k % 3 > 0, **options
        )


def channels_first_cases():
    """With one tile of the transposition and with several, which may be thin or padded."""
    shapes = [(2, 3, 5, 7), (1, 9, 8, 300), (1, 40, 16, 64), (1, 30, 20, 2)]
    for dtype, shape in zip(("float64", "float32", "float16", "float32"), shapes, strict=True):
        case = warp(f"first{shape[3]}", dtype, shape, (8, 8), data_format="channels_first")
        yield with_inputs(case, features=np.moveaxis(case.inputs["features"], 3, 1).copy())


def few_channel_cases():
    """The CPU loads pairs of pixels for these. Some points read a map's first or last pixel."""
    rules = itertools.cycle(itertools.product(PADDINGS, ["bilinear", "bicubic"]))
    for dtype, channels in itertools.product(["float32", "float16", "bfloat16"], [1, 2, 3, 4]):
        padding, mode = next(rules)
        name, shape = f"few{channels}-{dtype}", (2, 11, 13, channels)
        yield warp(name, dtype, shape, (7, 21), padding=padding, mode=mode)
    for channels, dtype in enumerate(["float32", "float16", "float32", "bfloat16"], 1):
        case = warp(f"few{channels}-nearest", dtype, (2, 11, 13, channels), (147,), mode="nearest")
        case.inputs["grid"][1, 5] = NAN
        yield case
    for dtype, mode in [("float32", "bicubic"), ("bfloat16", "bilinear"), ("float16", "nearest")]:
        options = {"mode": mode, "padding": "border", "data_format": "channels_first"}
        case = warp(f"planes-{mode}", dtype, (2, 9, 7, 3), (23, 25), **options)
        yield with_inputs(case, features=np.moveaxis(case.inputs["features"], 3, 1).copy())
    # A pair at the side of the map takes in a pixel of another row, which must not count.
    case = warp("infinite-neighbour", "float32", (1, 4, 4, 1), (32,))
    case.inputs["features"][0, :, 3] = INF
    case.inputs["grid"][..., 0] = -0.9
    yield case


def threaded_cases():
    yield warp("many-of-few", "float32", (3, 37, 45, 3), (130, 111))
    yield warp("many", "float32", (1, 37, 45, 24), (90, 70))
    crowd = warp("one-pixel", "bfloat16", (2, 37, 45, 24), (90, 70))
    yield with_inputs(crowd, grid=crowd.inputs["grid"] / 100)
    yield attention("many", "float32", [(20, 30), (3, 5)], 16, (1, 500, 2, 2, 3))
    # So many points on so few pixels that the CPU copies each head into a plane of its own.
    yield attention("planes", "float16", [(4, 5), (0, 2), (2, 3)], 5, (2, 43, 3, 3, 2))
    yield convolution("large", "float32", (1, 30, 40, 24), (3, 3, 24, 4), (28, 38), 3)


MODES, PADDINGS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
READ_RULES = [
    {"mode": mode, "padding": padding, "align_corners": align}
    for mode, padding, align in itertools.product(MODES, PADDINGS, [False, True])
    if mode != "bilinear" or padding == "reflection"
]


def mode_cases():
    far = [NAN, INF, -INF, 3e38, -1e9, 2.0**24 + 2, 1001.3, -1, 1, 0, 3, 0.25, -0.5]
    for k, rule in enumerate(READ_RULES):
        name = "-".join(map(str, rule.values()))
        case = warp(name, DTYPES[k % 4], (2, 5, 4, CHANNELS[k % len(CHANNELS)]), (3, 7), **rule)
        yield with_inputs(case, grid=case.inputs["grid"] * 3)
        case = warp(f"far-{name}", "float32", (1, [1, 2, 4][k % 3], [4, 2][k % 2], 2), (1,), **rule)
        yield with_inputs(case, grid=floats([list(itertools.product(far, far))]))
    for k, dtype in enumerate(["bool", "uint8", "int32", "int64"]):
        case = warp(
            dtype,
            "float32",
            (2, 5, 4, [1, 3, 7][k % 3]),
            (20,),
            mode="nearest",
            padding=PADDINGS[k % 3],
        )
        case.inputs["grid"][0, 0] = NAN
        labels = np.random.default_rng(k).integers(0, 2**30 + 1, case.inputs["features"].shape)
        inputs = case.inputs | {"features": (labels % 2 if k == 0 else labels).astype(dtype)}
        yield Case(dtype, "grid_sample", inputs, case.options, result_dtype=dtype)
