"""Random cases, checked against the reference."""

import itertools

import numpy as np

from tests.cases.case import Case
from tests.cases.inputs import (
    CHANNELS,
    DTYPES,
    random_boxes,
    random_map,
)

CONVENTIONS = ("chainercv", "chainercv_0.9_gpu", "chainercv_0.9_cpu", "paddle", "torchvision")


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
