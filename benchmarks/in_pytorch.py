"""The workloads in torchvision and PyTorch, each in the layout that suits it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.functional import grid_sample
from torchvision import ops
from torchvision.models.detection import roi_heads

from benchmarks.timing import Passes, Times, best_of, milliseconds
from benchmarks.workloads import AT_POINTS, Workload

Forward = Callable[[], list[torch.Tensor]]


MOST_UNSELECTED = 100_000  # Scores. Its NMS goes through all that it is given, which takes minutes.


def detect(boxes: torch.Tensor, scores: torch.Tensor, options: dict[str, Any]) -> torch.Tensor:
    """One image, as torchvision's detectors do it."""
    rows, classes = torch.where(scores > options["score_threshold"])
    chosen = boxes[rows, classes] if boxes.ndim == 3 else boxes[rows]
    return ops.batched_nms(chosen, scores[rows, classes], classes, 0.5)[
        : options["max_output_size"]
    ]


def has_peer(work: Workload) -> bool:
    if work.function == "linear_assignment":
        return False
    if work.is_rotated:
        return work.function == "box_iou"
    scores = work.inputs.get("scores", np.zeros(0))
    passing = int(np.sum(scores > work.options.get("score_threshold", -np.inf)))
    return "method" not in work.options and passing <= MOST_UNSELECTED


def attend(maps: list[torch.Tensor], points: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Each head becomes an image for `grid_sample`, which is the way without a custom kernel."""
    images, queries, heads, *_ = points.shape
    grids, shares = (x.transpose(1, 2).flatten(0, 1) for x in (2 * points - 1, weights))
    total = torch.zeros(())
    for level, x in enumerate(maps):
        planes = x.reshape(images * heads, -1, *x.shape[2:])
        samples = grid_sample(planes, grids[:, :, level], align_corners=False)
        total = total + (samples * shares[:, None, :, level]).sum(3)
    return total.reshape(images, -1, queries)


def at_points(work: Workload, device: str) -> tuple[Forward, list[torch.Tensor]]:
    """Always in float32, as PyTorch would round the positions to the features' type."""

    def source(array: np.ndarray, *axes: int) -> torch.Tensor:
        is_in_order = not axes or (axes[0] == 0 and "data_format" in work.options)
        array = np.ascontiguousarray(array if is_in_order else array.transpose(axes))
        return torch.from_numpy(array).to(device).requires_grad_()

    features, *rest = work.inputs.values()
    if work.function == "deformable_attention":
        maps, (points, weights) = [source(x, 0, 3, 1, 2) for x in features], map(source, rest)
        return lambda: [attend(maps, points, weights)], [*maps, points, weights]
    x = source(features, 0, 3, 1, 2)
    if work.function == "grid_sample":
        grid = source(*rest)
        rule = work.options.get("mode", "bilinear"), work.options.get("padding", "zeros")
        return lambda: [grid_sample(x, grid, *rule, align_corners=False)], [x, grid]
    offsets, mask = (source(array, 0, 3, 1, 2) for array in rest[:2])
    kernel = source(rest[2], 3, 2, 0, 1)
    convolve = partial(
        ops.deform_conv2d, x, offsets, kernel, mask=mask, padding=work.options["padding"]
    )
    return lambda: [convolve()], [x, offsets, mask, kernel]


def prepare(work: Workload, device: str) -> tuple[Forward, list[torch.Tensor]]:
    """Returns the forward pass, and the tensors to take gradients for."""
    if work.function in AT_POINTS:
        return at_points(work, device)
    options = work.options

    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(device)

    if work.is_rotated:  # It takes counterclockwise degrees, and has no gradient.
        unit = np.array([1, 1, 1, 1, -180 / np.pi], np.float32)
        in_degrees = [tensor(boxes * unit) for boxes in work.inputs.values()]
        return lambda: [ops.box_iou(*in_degrees, fmt="cxcywhr")], []
    if work.function == "box_iou":
        lists = [tensor(boxes).requires_grad_() for boxes in work.inputs.values()]
        return lambda: [ops.box_iou(*lists)], lists
    if not work.differentiable:
        first, second, *rest = map(tensor, work.inputs.values())
        if work.function == "multiclass_nms":
            return lambda: [detect(*pair, options) for pair in zip(first, second, strict=True)], []
        if work.function == "crop_masks":
            arguments = first[0], second[0], rest[0][0], options["output_size"]
            return lambda: [roi_heads.project_masks_on_boxes(*arguments)], []
        if work.function == "paste_masks":
            size = options["image_size"]
            return lambda: [roi_heads.paste_masks_in_image(first[:, None], second, size)], []
        if work.function == "nms":
            most, threshold = options["max_output_size"], options["iou_threshold"]
            return lambda: [ops.nms(first, second, threshold)[:most]], []
        return lambda: list(ops.box_iou(second, first).max(0)), []

    dtype = getattr(torch, work.dtype)

    def nchw_view(array: np.ndarray) -> torch.Tensor:
        features = tensor(array).to(dtype)
        return features if "data_format" in options else features.permute(0, 3, 1, 2)

    if work.function == "max_pool_with_mask":
        x = nchw_view(work.inputs["features"]).requires_grad_()
        pool = partial(torch.nn.functional.max_pool2d, return_indices=True)
        return lambda: [pool(x, options["pool_size"])[0]], [x]

    if work.function == "max_unpool":
        x = nchw_view(work.inputs["values"]).contiguous().requires_grad_()
        mask = tensor(work.inputs["mask"]).permute(0, 3, 1, 2).long().contiguous()
        unpool = partial(torch.nn.functional.max_unpool2d, output_size=options["output_size"])
        return lambda: [unpool(x, mask, 2)], [x]

    function = getattr(ops, work.function.removeprefix("multilevel_"))
    extra: dict[str, Any] = {
        k: options[k] for k in ("output_size", "sampling_ratio") if k in options
    }
    if function is ops.roi_align:
        extra["aligned"] = True
    maps, calls = [], []
    for features, boxes, indices, scale in work.by_level():
        maps.append(nchw_view(features).contiguous().requires_grad_())
        rois = tensor(np.column_stack([indices, boxes]).astype(np.float32)).to(dtype)
        calls.append(partial(function, maps[-1], rois, spatial_scale=scale, **extra))
    return lambda: [call() for call in calls], maps


def times(work: Workload) -> Times | None:
    if not has_peer(work):
        return None
    forward, sources = prepare(work, "cpu")
    found = [{"": times_of(work, forward, sources)}]
    if work.function == "grid_sample":  # It takes either layout, and prefers one or the other.
        sources[0].data = sources[0].data.contiguous(memory_format=torch.channels_last)
        found.append({"": times_of(work, forward, sources)})
    return best_of(found)[""]


def times_of(work: Workload, forward: Forward, sources: list[torch.Tensor]) -> Times:
    with torch.no_grad():
        forward_time = milliseconds(forward)
        upstream = [torch.ones_like(values) for values in forward()]
    if not work.trains:
        return Times(forward_time)
    return Times(
        forward_time, milliseconds(lambda: torch.autograd.grad(forward(), sources, upstream))
    )


def passes(work: Workload, device: str, clock: Callable[[Callable[[], Any]], float]) -> Passes:
    forward, sources = prepare(work, device)
    with torch.no_grad():
        forward_time = clock(forward)
    if not sources:
        return Passes(forward_time)
    results = forward()
    upstream = [torch.rand_like(values) - 0.5 for values in results]
    gradient = clock(lambda: torch.autograd.grad(results, sources, upstream, retain_graph=True))
    return Passes(forward_time, gradient, clock(forward) + gradient)
