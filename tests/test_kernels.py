"""The CPU kernels without TensorFlow: each instruction set, thread counts, and large inputs."""

import functools
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.cases.case import Case, assert_same_bits
from tests.cases.inputs import random_boxes, random_map, rotated_boxes
from tests.families import CASES, run_as_raw_ops
from tests.families.points.cases import attention, convolution, warp, with_inputs
from tests.families.regions.seeded import region_case
from tests.harness.client import ROOT, Harness, RawCall, Typed

HARNESS = ROOT / "build/release/none/harness"
CPU_FLAGS = {"baseline": "", "avx2": "avx2", "avx512": "avx512vl"}

pytestmark = pytest.mark.skipif(not HARNESS.exists(), reason="`make test` builds the harness")


@functools.cache
def built_sets():
    symbols = subprocess.check_output(["nm", "--demangle", "--defined-only", HARNESS], text=True)
    sets = {name.lower() for name in re.findall(r"MarkLinked\(roi::(\w+)\)", symbols)}
    assert "baseline" in sets
    return sets


@pytest.fixture(params=CPU_FLAGS)
def harness(request):
    if CPU_FLAGS[request.param] not in Path("/proc/cpuinfo").read_text():
        pytest.skip(f"this CPU has no {request.param}")
    if request.param not in built_sets():
        pytest.skip(f"TF_ROI_OPS_ISA=all builds {request.param} too")
    with Harness(
        [HARNESS], environment={**os.environ, "TF_ROI_OPS_MAX_ISA": request.param}
    ) as started:
        yield started


def test_every_case(harness):
    for number, case in enumerate(CASES):
        harness.misalign = number % 2 == 1
        case.check(run_as_raw_ops(case, harness))


def shared_out_cases():
    """Large enough to be cut into many shards."""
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

    first, second = random_boxes(rng, (3, 700), 90), random_boxes(rng, (1500,), 90)
    yield Case(
        "many",
        "box_iou",
        {"boxes1": first, "boxes2": second},
        {"mode": "ciou"},
        ("boxes1", "boxes2"),
    )
    yield Case("many", "match_boxes", {"boxes": first, "targets": second}, {"keep_best": True})
    yield Case("many", "nms", {"boxes": first, "scores": first[..., 0]}, {"max_output_size": 300})
    inputs = {"boxes": first, "scores": rng.random((3, 700, 200), np.float32)}
    yield Case("many", "multiclass_nms", inputs, {"max_output_size": 200, "method": "gaussian"})
    inputs = {"masks": rng.random((3, 700, 5, 4), np.float32), "boxes": first}
    yield Case("many", "paste_masks", inputs, {"image_size": (37, 45)})
    inputs = inputs | {"indices": rng.integers(-1, 700, (3, 700))}
    yield Case("many", "crop_masks", inputs, {"output_size": 11})
    yield warp("many", "float32", (1, 37, 45, 24), (90, 70))
    crowd = warp("one-pixel", "bfloat16", (2, 37, 45, 24), (90, 70))
    yield with_inputs(crowd, grid=crowd.inputs["grid"] / 100)
    yield attention("many", "float32", [(20, 30), (3, 5)], 16, (1, 500, 2, 2, 3))
    yield convolution("large", "float32", (1, 30, 40, 24), (3, 3, 24, 4), (28, 38), 3)
    turned = {"box_format": "rotated_radians_cw"}
    boxes = rotated_boxes(rng, (2, 300), 90, **turned)
    inputs = {"features": random_map(rng, shape, "float32"), "boxes": boxes}
    yield Case("turned", "roi_align", inputs, turned | {"output_size": 5}, ("features",))
    inputs = {"boxes1": boxes, "boxes2": boxes[0] + 0.5}
    yield Case("turned", "box_iou", inputs, turned | {"mode": "diou"}, tuple(inputs))
    features = random_map(rng, (1, 90, 70, 40), "float32")
    yield Case(
        "large",
        "max_pool_with_mask",
        {"features": features},
        {"pool_size": 3, "strides": 2},
        ("features",),
    )
    inputs = {"values": features, "mask": rng.integers(-1, 8000, features.shape)}
    yield Case("large", "max_unpool", inputs, {"output_size": (100, 80)}, ("values",))


def with_upstream(case, harness):
    """Spares a large case the slow reference."""
    values = run_as_raw_ops(
        Case("", case.function, case.inputs, case.options, dtype=case.dtype), harness
    ).outputs[0]
    case.given_upstream = random_map(np.random.default_rng(1), values.shape, case.dtype)
    return case


def test_thread_count_changes_no_bit(harness):
    for case in shared_out_cases():
        harness.threads = 1
        alone = run_as_raw_ops(with_upstream(case, harness), harness)
        for harness.threads in (2, 5):
            assert_same_bits(
                alone, run_as_raw_ops(case, harness), f"{case} on {harness.threads} threads"
            )


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("function", ["roi_align", "roi_pool"])
def test_results_too_large_for_the_cache_equal_those_of_few_boxes(harness, function, dtype):
    """Here the kernels reorder the boxes, and write past the cache."""
    harness.threads = 2
    options = {"output_size": 7} | ({"return_argmax": True} if function == "roi_pool" else {})
    case = region_case("large", function, dtype, (2, 40, 50, 256), 700, wrt=(), **options)
    outputs = run_as_raw_ops(case, harness).outputs
    for name in ("boxes", "batch_indices"):
        case.inputs[name] = case.inputs[name][::50]
    harness.misalign = True
    for many, few in zip(outputs, run_as_raw_ops(case, harness).outputs, strict=True):
        np.testing.assert_array_equal(many[::50], few)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("columns", [30, 1024 + 301, 2048 + 7])
def test_iou_that_is_written_past_the_cache_equals_that_of_few_boxes(harness, columns, dtype):
    rng = np.random.default_rng(0)
    first, second = (random_boxes(rng, [n], 99, dtype) for n in (2**21 // columns + 1, columns))
    many, few = (
        run_as_raw_ops(
            Case("", "box_iou", {"boxes1": x, "boxes2": second}, {}, dtype=dtype), harness
        )
        for x in (first, first[::37])
    )
    np.testing.assert_array_equal(many.outputs[0][::37], few.outputs[0])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(2, 5, 9, 21), (3, 7, 7, 70), (650, 7, 7, 256), (2, 259, 257, 67)]
)
def test_channels_move_as_in_numpy(harness, shape, dtype):
    last = np.random.default_rng(0).integers(0, 256, shape, np.uint8).astype(dtype)
    first = last.transpose(0, 3, 1, 2)
    for given, expected in [(last, first), (first, last)]:
        call = RawCall("MoveChannels", [Typed(given, dtype)], {"to_front": given is last}, [dtype])
        assert np.array_equal(harness(call)[0], expected)


def long_result(dtype, most, threshold):
    rng = np.random.default_rng(0)
    corners, sizes = rng.integers(0, 300, (5000, 2)), rng.choice([0, 4, 5, 6, 7, 90], (5000, 2))
    inputs = {
        "boxes": np.hstack([corners, corners + sizes]).astype(dtype),
        "scores": rng.integers(-50, 50, 5000).astype(np.float32),
        "classes": rng.random(5000) < 0.1,
    }
    options = {"max_output_size": most, "iou_threshold": threshold}
    return Case(dtype, "nms", inputs, options, dtype=dtype)


@pytest.mark.parametrize(
    "case", [long_result("float32", 5000, 0.3), long_result("float64", 1300, 0.05)], ids=str
)
def test_nms_that_keeps_more_boxes_than_a_list_holds(harness, case):
    case.check(run_as_raw_ops(case, harness))


def test_max_pool_that_writes_past_the_cache(harness):
    features = random_map(np.random.default_rng(0), (1, 260, 260, 64), "float32")
    case = Case(
        "large",
        "max_pool_with_mask",
        {"features": features},
        {"pool_size": 2, "strides": 1},
        ("features",),
    )
    with_upstream(case, harness)
    streamed = run_as_raw_ops(case, harness)
    harness.misalign = True  # Only aligned tensors are streamed.
    assert_same_bits(streamed, run_as_raw_ops(case, harness), case)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_value_survives_a_round_trip(harness, dtype):
    bits = np.arange(1 << 16, dtype=np.uint32)
    values = (
        bits.astype(np.uint16).view(np.float16)
        if dtype == "float16"
        else (bits << 16).view(np.float32)
    )
    sizes = np.abs(values.astype(np.float32))  # What is subnormal in float32 may count as 0.
    features = values[(sizes == 0) | (sizes >= np.finfo(np.float32).tiny)].reshape(1, 1, 1, -1)
    case = Case("all", "max_pool_with_mask", {"features": features}, {"pool_size": 1}, dtype=dtype)
    assert run_as_raw_ops(case, harness).outputs[0].tobytes() == features.tobytes()
