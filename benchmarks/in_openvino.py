"""The workloads that OpenVINO has an operation for. Only that operation's own node is timed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import openvino
from openvino import opset13 as ops

from benchmarks.timing import THREADS, Times, median_of
from benchmarks.workloads import Workload

SETTINGS = {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": "f32", "PERF_COUNT": True}


def time_node(build: Callable[..., Any], arrays: list[np.ndarray]) -> float:
    parameters = [ops.parameter(x.shape, x.dtype) for x in arrays]
    node = build(*parameters)
    node.set_friendly_name("timed")
    model = openvino.Model(node.outputs(), parameters)
    request = openvino.Core().compile_model(model, "CPU", SETTINGS).create_infer_request()
    runs, total = 0, 0.0

    def measure() -> float:
        # The counters give the mean of all runs so far.
        nonlocal runs, total
        request.infer(arrays, share_inputs=True, share_outputs=True)
        [mean] = [info.real_time for info in request.profiling_info if info.node_name == "timed"]
        runs, before = runs + 1, total
        total = mean.total_seconds() * 1e3 * runs
        return total - before

    return median_of(measure)


def time_on_map(build: Callable[..., Any], features: np.ndarray, *arrays: np.ndarray) -> float:
    """OpenVINO picks its fast layouts only behind a convolution, so this tries with and without."""
    inputs = [np.ascontiguousarray(features.transpose(0, 3, 1, 2)), *arrays]
    kernel = np.full((features.shape[3], 1, 1, 3, 3), 1 / 9, np.float32)

    def behind_convolution(x: Any, *rest: Any) -> Any:
        return build(ops.group_convolution(x, kernel, [1, 1], [1, 1], [1, 1], [1, 1]), *rest)

    return min(time_node(build, inputs), time_node(behind_convolution, inputs))


def times(work: Workload) -> Times | None:
    options, size = work.options, work.options.get("output_size", 0)
    if work.is_rotated:
        if work.function != "nms":
            return None
        boxes, scores, *limits = work.by_class()
        fixed = [ops.constant(x[0]) for x in limits]
        return Times(time_node(lambda *xs: ops.nms_rotated(*xs, *fixed), [boxes, scores]))
    if work.function.endswith("roi_align"):
        align = partial(
            ops.roi_align,
            pooled_h=size,
            pooled_w=size,
            sampling_ratio=options["sampling_ratio"],
            mode="avg",
            aligned_mode="half_pixel_for_nn",
        )
        return Times(
            sum(
                time_on_map(partial(align, spatial_scale=scale), x, boxes, indices)
                for x, boxes, indices, scale in work.by_level()
            )
        )
    if work.function.endswith("roi_pool"):
        [(x, boxes, indices, scale)] = work.by_level()
        pool = partial(ops.roi_pooling, output_roi=[size, size], spatial_scale=scale, method="max")
        if work.function == "ps_roi_pool":
            pool = partial(
                ops.psroi_pooling,
                output_dim=x.shape[3] // size**2,
                group_size=size,
                spatial_scale=scale,
                spatial_bins_x=1,
                spatial_bins_y=1,
                mode="average",
            )
        return Times(time_on_map(pool, x, np.column_stack([indices, boxes]).astype(np.float32)))
    if work.function.endswith("nms"):
        boxes, scores, *limits = work.by_class()
        half_sigma = np.array([0.25 * ("method" in options)], np.float32)
        constants = [ops.constant(x[0]) for x in (*limits, half_sigma)]
        return Times(
            time_node(lambda *xs: ops.non_max_suppression(*xs, *constants), [boxes, scores])
        )
    if work.function == "grid_sample":
        rule = {
            "align_corners": False,
            "mode": work.options.get("mode", "bilinear"),
            "padding_mode": "zeros",
        }
        return Times(time_on_map(lambda *xs: ops.grid_sample(*xs, rule), *work.inputs.values()))
    if work.function == "deform_conv2d":
        features, *per_tap, kernel = work.inputs.values()
        filters, ones = (
            ops.constant(np.ascontiguousarray(kernel.transpose(3, 2, 0, 1))),
            [[1, 1]] * 4,
        )

        def convolve(x: Any, offsets: Any, mask: Any) -> Any:
            return ops.deformable_convolution(
                x, offsets, filters, *ones, mask, bilinear_interpolation_pad=True
            )

        planes = (np.ascontiguousarray(x.transpose(0, 3, 1, 2)) for x in per_tap)
        return Times(time_on_map(convolve, features, *planes))
    return None  # Max pooling with indices has only a slow reference implementation.
