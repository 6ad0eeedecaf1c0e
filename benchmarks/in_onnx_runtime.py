"""The workloads that ONNX has an operator for."""

from typing import Any

import numpy as np
import onnxruntime
from onnx import helper

from benchmarks.timing import THREADS, Times, milliseconds
from benchmarks.workloads import Workload


def nchw(features: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(features.transpose(0, 3, 1, 2))


def time_node(op: str, arrays: list[np.ndarray], outputs: int = 1, **attrs: Any) -> float:
    feeds = {f"in{k}": array for k, array in enumerate(arrays)}
    results = [f"out{k}" for k in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, list(feeds), results, **attrs)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 16)], ir_version=8)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    return milliseconds(lambda: session.run(None, feeds))


def times(work: Workload) -> Times | None:
    options = work.options
    if work.is_rotated:
        return None
    if work.function.endswith("roi_align"):
        size = options["output_size"]
        attrs = {
            "output_height": size,
            "output_width": size,
            "sampling_ratio": options["sampling_ratio"],
        }
        return Times(
            sum(
                time_node(
                    "RoiAlign",
                    [nchw(x), boxes, indices.astype(np.int64)],
                    spatial_scale=scale,
                    **attrs,
                )
                for x, boxes, indices, scale in work.by_level()
            )
        )
    if work.function == "roi_pool":
        [(x, boxes, indices, scale)] = work.by_level()
        arrays = [nchw(x), np.column_stack([indices, boxes]).astype(np.float32)]
        shape = [options["output_size"]] * 2
        return Times(time_node("MaxRoiPool", arrays, pooled_shape=shape, spatial_scale=scale))
    if work.function.endswith("nms") and "method" not in options:
        return Times(time_node("NonMaxSuppression", work.by_class()))
    if work.function == "grid_sample" and not options:
        return Times(time_node("GridSample", [nchw(work.inputs["features"]), work.inputs["grid"]]))
    if work.function == "max_pool_with_mask":
        window = [options["pool_size"]] * 2
        return Times(
            time_node(
                "MaxPool", [nchw(work.inputs["features"])], 2, kernel_shape=window, strides=window
            )
        )
    return None
