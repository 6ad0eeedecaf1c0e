"""Cases that reach the turns which only the CUDA kernels take. tests/harness/check.py runs them."""

import itertools
from dataclasses import replace

import numpy as np

from tests.ops.assignment.cases import random_costs
from tests.ops.roi.cases import region_case
from tests.ops.sampling.cases import attention, warp, with_inputs
from tests.support.case import Case
from tests.support.inputs import DTYPES, random_boxes, random_map, real_of, rotated_boxes
from tests.support.rotated import RADIANS


def sampling_cases():
    # Teams of 8, of 4 and of 1 gather. Lists are short, long, and longer than a group.
    for dtype, (depth, spread) in itertools.product(DTYPES, [(64, 1), (32, 0.02), (5, 0.3)]):
        case = warp(f"lists{depth}", dtype, (3, 4, 5, depth), (1100 if spread < 0.1 else 90,))
        yield with_inputs(case, grid=case.inputs["grid"] * spread + 0.1)
    case = warp("groups", "float32", (2, 3, 3, 4), (4500,))
    yield with_inputs(case, grid=case.inputs["grid"] / 10 + 0.3)
    # So many points in a sum that the channels go in slabs, and then too many to stage.
    for points in (40, 70, 600):
        yield attention(f"{points}-points", "float32", [(2, 3)], 88, (2, 3, 2, 1, points))
    # With so many buckets, the sort leaves the planes out of its keys.
    for _ in range(3):  # Under each limit on the blocks of a launch, which sets the pieces too.
        yield attention("pieces", "float32", [(9, 11), (4, 5)], 16, (5, 6, 3, 2, 2))
    for padding, size in itertools.product(["border", "reflection"], [(1, 2), (5, 4)]):
        options = {"mode": "bicubic", "padding": padding}
        yield warp(f"{padding}{size}", "float32", (2, *size, 16), (200,), **options)


def roi_cases():
    for k, dtype in enumerate(DTYPES):
        options = {"output_size": (3, 2), "spatial_scale": 0.5}
        for function in ("ps_roi_pool", "ps_roi_align"):
            yield region_case("groups", function, dtype, (2, 6, 9, 6 * 11), 70, **options)
        options = {"output_size": (19, 17), "sampling_ratio": k % 3}
        yield region_case("crops", "roi_align", dtype, (3, 20, 28 + k // 3, 3), 5, **options)
    # Rotated bins on tiles. Some boxes are inverted, and some so small that their tiles are cut.
    ways = itertools.product([0, 5], [True, False], [3, 8])
    for k, (ratio, aligned, channels) in enumerate(ways):
        rng, dtype = np.random.default_rng(k), DTYPES[k % 3]
        boxes = rotated_boxes(rng, (2, 9), 22, **RADIANS).astype(real_of(dtype))
        boxes[:, :2, 2:4] *= [[0.02, 0.03], [-1, 1]]
        inputs = {"features": random_map(rng, (2, 17, 22, channels), dtype), "boxes": boxes}
        options = RADIANS | {"output_size": (12, 13), "sampling_ratio": ratio, "aligned": aligned}
        yield Case(f"rotated-tiles{k}", "roi_align", inputs, options, ("features",), dtype)


def assignment_cases():
    """The columns are in registers up to 1,024, and in memory beyond."""
    for k, shape in enumerate([(2, 512, 12), (9, 513), (1024, 20), (2, 1025, 12), (7, 1300)] * 2):
        rng, dtype = np.random.default_rng(k), ["float32", "float64"][k % 2]
        costs = random_costs(rng, shape, [3, 1, 4][k % 3]).astype(dtype)
        inputs = {"costs": costs, "valid": rng.random(shape[-1]) < 0.8}
        yield Case(f"wide{k}", "linear_assignment", inputs, {}, dtype=dtype)


def nms_cases():
    rng = np.random.default_rng(0)
    # A list of Soft-NMS that is longer than the registers hold, alone and beside another.
    for classes, method in [(1, "gaussian"), (2, "linear")]:
        scores = rng.random((6500, classes), np.float32)
        inputs = {"boxes": random_boxes(rng, (6500,), 60), "scores": scores}
        options = {"max_output_size": 12, "method": method}
        yield Case("overfull", "multiclass_nms", inputs, options)
    # Lists that are cut. In the second, all of the head is one box, so the tail is needed.
    count = 132_000
    inputs = {"boxes": random_boxes(rng, (count,), 900), "scores": rng.random(count, np.float32)}
    case = Case("cut", "nms", inputs, {"max_output_size": 6})
    yield case
    scores = np.where(np.arange(count) % 5 == 0, np.float32(2), inputs["scores"])
    boxes = np.where(scores[:, None] == 2, np.float32([0, 0, 9, 9]), inputs["boxes"])
    options = case.options | {"score_threshold": 0.999}
    yield replace(case, name="tail", inputs={"boxes": boxes, "scores": scores}, options=options)


GPU_CASES = [*sampling_cases(), *roi_cases(), *assignment_cases(), *nms_cases()]
