"""Random cases, checked against the reference."""

import itertools

import numpy as np

from tests.cases.case import Case, rounded

DTYPES = ("float32", "float16", "float64", "bfloat16")
# Each leaves another tail of a CPU vector, or does or does not fill a GPU thread's 16 bytes.
CHANNELS = (1, 3, 8, 10, 24, 79, 136)
CONVENTIONS = ("chainercv", "chainercv_0.9_gpu", "chainercv_0.9_cpu", "paddle", "torchvision")
IOU_MODES = ("iou", "iof", "giou", "diou", "ciou")


def real_of(dtype):
    return "float64" if dtype == "float64" else "float32"


def random_boxes(rng, shape, extent, dtype="float32"):
    """Mostly within `extent`. Some hang over its edges, some are tiny, and some are inverted."""
    near = rng.uniform(-0.15, 0.95, (*shape, 2)) * extent
    size = (
        rng.uniform(0, 1, (*shape, 2))
        * rng.choice([0.03, 0.4, 0.7, 1.1, -0.2], (*shape, 1))
        * extent
    )
    return np.concatenate([near, near + size], -1).astype(real_of(dtype))


def random_map(rng, shape, dtype, ties=False):
    return rounded(rng.integers(-3, 3, shape) if ties else rng.standard_normal(shape), dtype)


def region_case(name, function, dtype, shape, count, *, ties=False, wrt=("features",), **options):
    rng = np.random.default_rng(list(name.encode()))
    extent = np.array(shape[2:0:-1]) / options.get("spatial_scale", 1)
    inputs = {
        "features": random_map(rng, shape, dtype, ties),
        "boxes": random_boxes(rng, (count,), extent, dtype),
        "batch_indices": rng.integers(-1, shape[0], count, np.int32),
    }
    return Case(f"{name}-{dtype}", function, inputs, options, wrt, dtype)


def region_cases():
    grid = itertools.product(DTYPES, CHANNELS)
    for k, (dtype, channels) in enumerate(grid):
        common = {
            "output_size": [(3, 2), (2, 9), 1][k % 3],
            "spatial_scale": [0.25, 1, 0.3][k // 2 % 3],
        }
        sampling = {"sampling_ratio": [0, 2, 3, 1][k % 4], "aligned": k % 5 > 1}
        shape, name = (2, 9, 14, channels), f"{channels}channels"
        both = ("features", "boxes")
        yield region_case(name, "roi_align", dtype, shape, 7, wrt=both, **common, **sampling)
        yield region_case(
            f"max{name}", "roi_align", dtype, shape, 7, mode="max", **common, **sampling
        )
        yield region_case(
            name, "roi_pool", dtype, shape, 7, ties=True, return_argmax=k % 2 == 0, **common
        )
        if channels > 24:
            continue
        # Many boxes make the CPU regroup the channels first, and few do not.
        shape, count = (2, 7, 10, channels * 6), [2, 24][k % 2]
        common |= {"group_size": (2, 3), "mode": ["avg", "max"][k // 2 % 2]}
        yield region_case(name, "ps_roi_align", dtype, shape, count, **common, **sampling)
        yield region_case(
            name, "ps_roi_pool", dtype, shape, count, convention=CONVENTIONS[k % 5], **common
        )

    # Past the sizes of the GPU's tables, lists and slabs.
    yield region_case("many-taps", "roi_align", "float32", (1, 5, 60, 4), 9, output_size=(2, 1))
    yield region_case("many-bins", "roi_align", "float32", (1, 3, 4, 4), 5, output_size=(20, 17))
    yield region_case("many-boxes", "roi_align", "float32", (2, 5, 6, 4), 600, output_size=2)
    yield region_case("many-boxes", "roi_pool", "float32", (2, 5, 6, 4), 600, output_size=2)
    yield region_case("many-channels", "roi_align", "float32", (1, 5, 6, 520), 6, output_size=2)


def box_form_cases():
    rng = np.random.default_rng(1)
    features, boxes = random_map(rng, (3, 8, 9, 4), "float32"), random_boxes(rng, (6,), (9, 8))
    column = np.array([[2], [0], [-1], [1], [1], [0]], np.float32)
    for name, inputs in {
        "counts": {"boxes": boxes, "boxes_per_image": np.array([4, 0, 2])},
        "one-image": {"boxes": boxes, "features": features[:1]},
        "five-columns": {"boxes": np.hstack([column, boxes])},
        "padded": {"boxes": boxes.reshape(3, 2, 4)},
    }.items():
        yield Case(
            name, "roi_align", {"features": features, **inputs}, {"output_size": 2}, ("features",)
        )


def pyramid_cases():
    for k, dtype in enumerate(DTYPES):
        rng = np.random.default_rng(k)
        strides = [[4, 8, 16], [3, 7.5, 12]][k % 2]
        maps = [
            random_map(rng, (2, int(48 // s), int(60 // s), [8, 5][k // 2]), dtype) for s in strides
        ]
        inputs = {"features": maps, "boxes": random_boxes(rng, (2, 6), (60, 48), dtype)}
        options = {
            "output_size": (2, 3),
            "strides": strides,
            "canonical_size": 24,
            "sampling_ratio": k % 3,
        }
        yield Case(dtype, "multilevel_roi_align", inputs, options, ("features", "boxes"), dtype)


def iou_cases():
    shapes = {
        "plain": ((13,), (19,), {}),
        "narrow": ((70,), (3,), {"offset": 1}),
        "wide": ((2,), (1100,), {}),
        "tall": ((600,), (9,), {}),
        "shared": ((3, 5), (11,), {}),
        "first-shared": ((5,), (3, 11), {}),
        "batched": ((3, 21), (3, 6), {"offset": 1}),
        "long-shared": ((3, 300), (40,), {}),
        "paired": ((2, 19), (2, 19), {"paired": True}),
        "ragged-shared": ((23,), (9,), {"row_lengths": [3, 0, 20]}),
        "ragged-batched": ((90,), (5, 9), {"row_lengths": [0, 70, 0, 20, 0]}),
    }
    grid = itertools.product(shapes.items(), IOU_MODES)
    for k, ((name, (first, second, options)), mode) in enumerate(grid):
        rng, dtype = np.random.default_rng(k), ["float32", "float64"][k % 2]
        inputs = {
            "boxes1": random_boxes(rng, first, 50, dtype),
            "boxes2": random_boxes(rng, second, 50, dtype),
        }
        yield Case(
            f"{name}-{mode}", "box_iou", inputs, {"mode": mode, **options}, tuple(inputs), dtype
        )


def matching_cases():
    shapes = [((700,), (5,)), ((2, 40), (2, 530)), ((90,), (3, 7)), ((2, 33), (4,))]
    grid = itertools.product(shapes, [False, True], ["float32", "float64"])
    for k, ((first, second), keep_best, dtype) in enumerate(grid):
        rng = np.random.default_rng(k)
        # Whole coordinates, for exact ties.
        inputs = {
            "boxes": random_boxes(rng, first, 12, dtype).round(),
            "targets": random_boxes(rng, second, 12, dtype).round(),
        }
        options = {"positive_threshold": 0.5, "negative_threshold": 0.25, "keep_best": keep_best}
        yield Case(f"seed{k}", "match_boxes", inputs, options, dtype=dtype)


def nms_cases():
    grid = itertools.product([(1,), (3, 70), (700,)], [5, 400], ["float32", "float64"])
    for k, (shape, most, dtype) in enumerate(grid):
        rng = np.random.default_rng(k)
        scores = rng.choice([*np.arange(-3, 20) / 10, -0.0, np.nan, np.inf, -np.inf], shape)
        inputs = {
            "boxes": random_boxes(rng, shape, 12, dtype).round(),
            "scores": scores.astype(["float32", "float64"][k // 2 % 2]),
        }
        if k % 3 == 1:
            inputs["classes"] = rng.choice([-5, 0, 2**40], shape)
        options = {
            "max_output_size": most,
            "iou_threshold": [0.5, 0.25, 0][k % 3],
            "score_threshold": [-np.inf, 0.1][k % 5 == 0],
        }
        yield Case(f"seed{k}", "nms", inputs, options, dtype=dtype)


def max_pool_cases():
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


def crowded_cases():
    """So many bins on one GPU tile that it is cut into runs, some of several rounds."""
    calls = [
        ("roi_align", 8, {"sampling_ratio": 2}),
        ("roi_align", 8, {"mode": "max"}),
        ("roi_pool", 8, {}),
        ("ps_roi_pool", 18, {"group_size": (2, 3)}),
        ("ps_roi_align", 18, {"group_size": (2, 3), "mode": "max"}),
    ]
    for k, (function, channels, options) in enumerate(calls):
        for dtype in ("float32", DTYPES[1 + k % 3]):
            shape = (2, 6, 9, channels)
            case = region_case(f"crowded{k}", function, dtype, shape, 90, output_size=5, **options)
            case.inputs["boxes"][30:] = [0, (3.2, 2.9, 5.1, 4.6)][k % 2]
            yield case
    # Scratch for only a few runs makes each one long.
    yield region_case("long-runs", "roi_pool", "float32", (1, 4, 4, 1), 2300, output_size=1)
    yield region_case("many-groups", "ps_roi_pool", "float32", (1, 5, 6, 162), 40, output_size=9)
    yield region_case("long-bins", "roi_align", "float32", (1, 40, 70, 4), 9, output_size=(1, 2))
    options = {"output_size": 2, "sampling_ratio": 11}
    yield region_case("many-samples", "roi_align", "float32", (1, 9, 14, 4), 12, **options)


def nms_round_cases():
    """More boxes than a GPU takes in one round."""
    for k, (shape, most) in enumerate([((4500,), 4500), ((2, 2300), 1500), ((4200,), 900)]):
        rng, dtype = np.random.default_rng(k), ["float32", "float64"][k % 2]
        corners = rng.integers(0, [120, 400, 40][k], (*shape, 2))
        boxes = np.concatenate([corners, corners + rng.integers(4, 12, (*shape, 2))], -1)
        inputs = {"boxes": boxes.astype(dtype), "scores": rng.integers(0, 900, shape).astype(dtype)}
        options = {"max_output_size": most, "iou_threshold": 0.4, "score_threshold": 10}
        if k == 1:
            inputs["classes"] = rng.integers(0, 2, shape)
            inputs["scores"][1, 100:] = 0  # This image ends in the first round.
        yield Case(f"rounds{k}", "nms", inputs, options, dtype=dtype)
    # Each box would suppress the next, so every decision hangs on the one before.
    left = np.arange(2200, dtype=np.float32)[:, None]
    inputs = {
        "boxes": left * np.float32([1, 0, 1, 0]) + np.float32([0, 0, 4, 1]),
        "scores": -left[:, 0],
    }
    yield Case("chain", "nms", inputs, {"max_output_size": 1100})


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


def cases():
    for family in (
        region_cases,
        box_form_cases,
        pyramid_cases,
        iou_cases,
        matching_cases,
        nms_cases,
        max_pool_cases,
        crowded_cases,
        nms_round_cases,
        unpooling_cases,
    ):
        yield from family()
