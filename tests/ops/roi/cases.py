"""Random cases, checked against the reference."""

import itertools
from dataclasses import replace

import numpy as np

from tests.support.case import Case
from tests.support.inputs import (
    CHANNELS,
    DTYPES,
    random_boxes,
    random_map,
    rotated_boxes,
)
from tests.support.rotated import RADIANS, draw_rotated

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

    # The CPU sums 17 to 23 channels in two packs that overlap.
    for function, channels in [
        ("roi_align", 17),
        ("ps_roi_align", 23 * 9),
        ("ps_roi_pool", 21 * 9),
    ]:
        yield region_case("two-packs", function, "float32", (2, 9, 14, channels), 30, output_size=3)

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


def rotated_cases():
    for k, (channels, dtype) in enumerate(zip(CHANNELS + CHANNELS[2:3], itertools.cycle(DTYPES))):
        rng, _, boxes, options = draw_rotated(k)
        options |= {"output_size": [(3, 2), (2, 9), 1][k % 3], "spatial_scale": 0.3}
        options |= {"sampling_ratio": [0, 2, 0, 1, 7][k % 5], "aligned": k % 4 > 0}
        inputs = {
            "features": random_map(rng, (2, 9, 14, channels), dtype),
            "boxes": boxes(2, 4, extent=40, dtype=dtype),
        }
        if k % 3:
            inputs |= {
                "boxes": inputs["boxes"].reshape(8, 5),
                "batch_indices": rng.integers(-1, 2, 8),
            }
        if k % 3 == 2:
            column = inputs.pop("batch_indices").astype(inputs["boxes"].dtype)
            inputs["boxes"] = np.column_stack([column, inputs["boxes"]])
        case = Case(f"rotated{k}", "roi_align", inputs, options, ("features",), dtype)
        yield case
        if k == 0:
            photographs = rng.integers(0, 256, (2, 9, 14, 3), np.uint8)
            yield replace(
                case, name="rotated-bytes", inputs=inputs | {"features": photographs}, wrt=()
            )
    for k, dtype in enumerate(["float32", "bfloat16"]):
        rng, _, boxes, options = draw_rotated(k)
        maps = [random_map(rng, (2, 16 // s, 20 // s, 8), dtype) for s in (1, 2, 4)]
        options |= {"output_size": 2, "strides": [2, 4, 8], "canonical_size": 12}
        options |= {"canonical_stride": 4, "sampling_ratio": 2 * k}
        inputs = {"features": maps, "boxes": boxes(2, 9, extent=36)}
        yield Case(f"rotated{k}", "multilevel_roi_align", inputs, options, ("features",), dtype)


def threaded_cases():
    rng, shape = np.random.default_rng(0), (2, 37, 45, 72)
    options = {"output_size": 3, "spatial_scale": 0.5}
    yield region_case(
        "avg", "roi_align", "float32", shape, 300, wrt=("features", "boxes"), **options
    )
    yield region_case("max", "roi_align", "float16", shape, 300, mode="max", **options)
    yield region_case("one-box", "roi_align", "float32", (1, 60, 70, 72), 3, output_size=40)
    for function in ("roi_pool", "ps_roi_pool", "ps_roi_align"):
        yield region_case(function, function, "float32", shape, 500, **options)
    maps = [random_map(rng, (2, 64 // s, 96 // s, 40), "float32") for s in (1, 2, 4)]
    inputs = {"features": maps, "boxes": random_boxes(rng, (2, 200), (96, 64))}
    options = {"output_size": 5, "strides": [1, 2, 4], "canonical_size": 30, "canonical_stride": 2}
    yield Case("pyramid", "multilevel_roi_align", inputs, options, ("features", "boxes"))
    boxes = rotated_boxes(rng, (2, 300), 90, **RADIANS)
    inputs = {"features": random_map(rng, shape, "float32"), "boxes": boxes}
    yield Case("rotated", "roi_align", inputs, RADIANS | {"output_size": 5}, ("features",))
