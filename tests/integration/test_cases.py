"""The table of cases, on each way that TensorFlow has of running an op."""

import pytest
import tensorflow as tf

import tf_roi_ops
from tests.ops import CASES, GOLDEN
from tests.support.case import assert_same_bits
from tests.support.cover import graph_traits, in_tiers
from tests.support.through_tensorflow import run_case

needs_gpu = pytest.mark.skipif(
    not (tf_roi_ops.build_info()["cuda"] and tf.config.list_physical_devices("GPU")),
    reason="needs a GPU and a build with CUDA",
)


def test_all_recorded_cases_are_found():
    assert len(GOLDEN) == 169


@pytest.mark.parametrize("case", GOLDEN, ids=str)
def test_reference_agrees_with_recorded_results(case):
    case.check(case.by_reference())


@pytest.mark.parametrize("case", CASES, ids=str)
def test_eager(case):
    case.check(run_case(case))


@pytest.mark.parametrize("case", in_tiers(CASES, graph_traits))
def test_function_and_xla(case):
    eager = run_case(case)
    for mode in ("function", "xla"):
        if (case.function, mode) == ("deform_conv2d", "xla"):  # It has its own matrix product.
            case.check(run_case(case, mode))
        else:
            assert_same_bits(eager, run_case(case, mode), f"{case} in mode {mode}")


@needs_gpu
@pytest.mark.parametrize("mode", ["eager", "xla"])
def test_gpu_agrees_with_cpu(mode):
    for case in CASES:
        on_gpu = run_case(case, mode, "/GPU:0")
        case.check(on_gpu)
        for ours, theirs in zip(on_gpu.outputs, run_case(case).outputs, strict=True):
            assert ours.dtype != "int32" or (ours == theirs).all(), case
        assert_same_bits(on_gpu, run_case(case, mode, "/GPU:0"), f"{case}, run again")
