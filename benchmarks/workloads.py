"""The benchmark inputs, as NumPy arrays: NHWC features, and xyxy boxes in image pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

IMAGE = (800, 1216)
PYRAMID_STRIDES = (4, 8, 16, 32)
AT_POINTS = ("grid_sample", "deformable_attention", "deform_conv2d")


@dataclass
class Workload:
    """The keyword arguments of one call of a public function."""

    function: str
    inputs: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)
    dtype: str = "float32"  # That the features are cast to.
    # Of the calls that follow in one `tf.function`, whose own cost would hide that of a short op.
    later_inputs: list[dict[str, Any]] = field(default_factory=list)

    @property
    def trains(self) -> bool:
        return "features" in self.inputs

    @property
    def differentiable(self) -> tuple[str, ...]:
        """The inputs whose gradients are timed. On a CPU, only if it trains."""
        if self.function in AT_POINTS:
            return tuple(self.inputs)
        return tuple(k for k in self.inputs if k in ("features", "values", "boxes1", "boxes2"))

    @property
    def is_rotated(self) -> bool:
        return "box_format" in self.options

    def channels_last(self) -> "Workload":
        """For a peer, which gets the layout that suits it whichever we were given."""
        if "data_format" not in self.options or self.function != "grid_sample":
            return self
        options = {k: x for k, x in self.options.items() if k != "data_format"}
        features = self.inputs["features"].transpose(0, 2, 3, 1).copy()
        return Workload(self.function, self.inputs | {"features": features}, options)

    def by_class(self) -> list[np.ndarray]:
        """For NMS as ONNX has it: `[B, N, 4]` boxes, `[B, C, N]` scores, and three limits."""
        boxes, scores = self.inputs["boxes"], self.inputs["scores"]
        if self.function == "nms":
            boxes, scores = boxes[None], scores[None, :, None]
        scores = scores.transpose(0, 2, 1)
        if boxes.ndim == 4:  # Each class becomes an image.
            boxes = boxes.transpose(0, 2, 1, 3).reshape(-1, boxes.shape[1], 4)
            scores = scores.reshape(len(boxes), 1, -1)
        iou = 1 if "method" in self.options else self.options.get("iou_threshold", 0.5)
        thresholds = np.array([[iou], [self.options.get("score_threshold", -1)]], np.float32)
        most = np.array([self.options["max_output_size"]])
        return [np.ascontiguousarray(boxes), np.ascontiguousarray(scores), most, *thresholds]

    def by_level(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray, float]]:
        """For peers that pool one map at a time: each map with its boxes, indices and scale."""
        features, boxes, indices = (self.inputs[k] for k in ("features", "boxes", "batch_indices"))
        if "strides" not in self.options:
            return [(features, boxes, indices, self.options["spatial_scale"])]
        strides = self.options["strides"]
        side = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], 1))
        levels = np.searchsorted(strides[1:], side * 16 / 224, side="right")
        return [
            (x, boxes[levels == level], indices[levels == level], 1 / stride)
            for level, (x, stride) in enumerate(zip(features, strides, strict=True))
            if np.any(levels == level)
        ]


def proposals(rng: np.random.Generator, count: int, image: Sequence[int] = IMAGE) -> np.ndarray:
    """Boxes clustered around objects and in shuffled order, as a proposal network gives them."""
    height, width = image
    objects = max(count // 25, 1)
    side = np.exp(rng.uniform(np.log(24), np.log(0.75 * height), objects))
    centre = rng.uniform(0.05, 0.95, (objects, 2)) * (width, height)
    of = rng.integers(0, objects, count)
    aspect = np.exp(rng.uniform(-0.35, 0.35, count))
    size = (side[of] * np.exp(rng.normal(0, 0.2, count)))[:, None] * np.stack(
        [aspect, 1 / aspect], 1
    )
    middle = centre[of] + rng.normal(0, 0.15, (count, 2)) * size
    boxes = np.concatenate([middle - size / 2, middle + size / 2], 1)
    return np.clip(boxes, 0, (width, height, width, height)).astype(np.float32)


def regions(
    function: str, images: int, each: int, image: Sequence[int], channels: int, **options: Any
) -> Workload:
    rng = np.random.default_rng(0)
    maps = [
        rng.standard_normal((images, -(-image[0] // s), -(-image[1] // s), channels), np.float32)
        for s in options.get("strides", [16])
    ]
    inputs = {
        "features": maps if "strides" in options else maps[0],
        "boxes": np.concatenate([proposals(rng, each, image) for _ in range(images)]),
        "batch_indices": np.repeat(np.arange(images, dtype=np.int32), each),
    }
    scale = {} if "strides" in options else {"spatial_scale": 1 / 16}
    return Workload(function, inputs, {"output_size": 7, **scale, **options})


def pairs(first: int, second: int, swapped: bool = False, seed: int = 0) -> Workload:
    rng = np.random.default_rng(seed)
    lists = [proposals(rng, first), proposals(rng, second)]
    return Workload("box_iou", {"boxes1": lists[swapped], "boxes2": lists[not swapped]})


def anchors_and_targets(anchor_count: int, target_count: int) -> Workload:
    targets, anchors = pairs(target_count, anchor_count).inputs.values()
    return Workload("match_boxes", {"boxes": anchors, "targets": targets})


def scored(count: int, most: int = 1000, seed: int = 0) -> Workload:
    rng = np.random.default_rng(seed)
    inputs = {
        "boxes": proposals(rng, count),
        "scores": rng.permutation(count).astype(np.float32) / count,
    }
    return Workload("nms", inputs, {"max_output_size": most, "iou_threshold": 0.7})


def softly(work: Workload) -> Workload:
    inputs = {"boxes": work.inputs["boxes"][None], "scores": work.inputs["scores"][None, :, None]}
    most = work.options["max_output_size"]
    options = {"max_output_size": most, "score_threshold": 0.001, "method": "gaussian"}
    return Workload("multiclass_nms", inputs, options)


def detections(
    shape: tuple[int, int, int], per_class: bool, least: float, most: int, seed: int = 0
) -> Workload:
    """Scores as after a sigmoid: nearly all tiny, and high where a box has its cluster's class."""
    rng, (images, count, classes) = np.random.default_rng(seed), shape
    boxes = np.stack([proposals(rng, count) for _ in range(images)])
    label = (boxes[..., :2].sum(-1) // 64).astype(int) % classes
    logits = rng.normal(-8, 1.5, shape)
    logits += (label[..., None] == np.arange(classes)) * rng.exponential(3, (images, count, 1))
    if per_class:
        boxes = boxes[:, :, None] + rng.uniform(-2, 2, (*shape, 4)).astype(np.float32)
    inputs = {"boxes": boxes, "scores": (1 / (1 + np.exp(-logits))).astype(np.float32)}
    return Workload("multiclass_nms", inputs, {"max_output_size": most, "score_threshold": least})


def masks_to_crop(objects: int, count: int, image: tuple[int, int] = IMAGE) -> Workload:
    rng = np.random.default_rng(0)
    coarse = rng.integers(0, 2, (1, objects, image[0] // 16, image[1] // 16), np.uint8)
    inputs = {
        "masks": coarse.repeat(16, 2).repeat(16, 3),
        "boxes": proposals(rng, count, image)[None],
        "indices": rng.integers(0, objects, (1, count), np.int32),
    }
    return Workload("crop_masks", inputs, {"output_size": 28})


def masks_to_paste(count: int, image: tuple[int, int] = IMAGE) -> Workload:
    rng = np.random.default_rng(0)
    inputs = {
        "masks": rng.random((count, 28, 28), np.float32),
        "boxes": proposals(rng, count, image),
    }
    return Workload("paste_masks", inputs, {"image_size": image})


def pixel_centres(height: int, width: int) -> np.ndarray:
    """`[H, W, 2]` of (x, y) from 0 to 1."""
    return (np.mgrid[:height, :width][::-1].transpose(1, 2, 0) + 0.5) / (width, height)


def warping(*shape: int, **options: Any) -> Workload:
    rng = np.random.default_rng(0)
    features = rng.standard_normal(shape, np.float32)
    grid = pixel_centres(*shape[1:3]) * 2 - 1 + rng.normal(0, 0.03, (*shape[:3], 2))
    return Workload("grid_sample", {"features": features, "grid": grid.astype(np.float32)}, options)


def on_masks(masks: int, side: int, points: int) -> Workload:
    """Uniform points on maps of one channel, as for a point-sampled mask loss."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((masks, side, side, 1), np.float32)
    grid = rng.uniform(-1, 1, (masks, points, 1, 2)).astype(np.float32)
    return Workload("grid_sample", {"features": features, "grid": grid})


def looking_up(height: int, width: int) -> Workload:
    """RAFT has a map of correlations for each pixel, and reads 9 x 9 points round a spot of it."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((height * width, height, width, 1), np.float32)
    spots = pixel_centres(height, width).reshape(-1, 1, 1, 2) + rng.normal(
        0, 0.03, (len(features), 1, 1, 2)
    )
    window = (pixel_centres(9, 9) - 0.5) * 9 / (width, height)
    grid = ((spots + window) * 2 - 1).astype(np.float32)
    return Workload("grid_sample", {"features": features, "grid": grid})


def channels_first(work: Workload) -> Workload:
    def moved(x: Any) -> Any:
        return list(map(moved, x)) if isinstance(x, list) else x.transpose(0, 3, 1, 2).copy()

    maps = {k: moved(x) for k, x in work.inputs.items() if k in ("features", "offsets", "mask")}
    options = work.options | {"data_format": "channels_first"}
    return Workload(work.function, work.inputs | maps, options)


def attending(
    queries: int | None = None,
    sizes: Sequence[tuple[int, int]] = ((100, 152), (50, 76), (25, 38), (13, 19)),
    depth: int = 32,
) -> Workload:
    """Eight heads, and four points on each level. By default every pixel asks."""
    rng = np.random.default_rng(0)
    centres = np.concatenate([pixel_centres(*size).reshape(-1, 2) for size in sizes])
    centres = centres if queries is None else rng.random((queries, 2))
    shape = (1, len(centres), 8, len(sizes), 4)
    offsets = rng.normal(0, 3, (*shape, 2)) / np.array(sizes)[:, None, ::-1]
    inputs = {
        "features": [rng.standard_normal((1, *size, 8 * depth), np.float32) for size in sizes],
        "points": (centres[:, None, None, None] + offsets).astype(np.float32),
        "weights": rng.dirichlet(np.ones(4 * len(sizes)), shape[:3]).reshape(shape).astype("f"),
    }
    return Workload("deformable_attention", inputs)


def deforming(*shape: int) -> Workload:
    """A 3 x 3 kernel, with as many filters as channels."""
    rng = np.random.default_rng(0)
    inputs = {
        "features": rng.standard_normal(shape, np.float32),
        "offsets": 2 * rng.standard_normal((*shape[:3], 18), np.float32),
        "mask": rng.random((*shape[:3], 9), np.float32),
        "kernel": rng.standard_normal((3, 3, shape[3], shape[3]), np.float32) / 48,
    }
    return Workload("deform_conv2d", inputs, {"padding": 1})


def rotated(work: Workload, **options: Any) -> Workload:
    """The same with long, rotated boxes. Neighbours point roughly the same way."""
    rng, inputs = np.random.default_rng(0), dict(work.inputs)
    for name in (name for name in inputs if name.startswith(("boxes", "targets"))):
        near, far = np.split(inputs[name], 2, 1)
        angle = (near + far).sum(1, keepdims=True) / 800 + rng.normal(0, 0.1, (len(near), 1))
        inputs[name] = np.hstack([(near + far) / 2, (far - near) * (1.3, 0.6), angle], dtype="f")
    options = work.options | options | {"box_format": "rotated_radians_cw"}
    return Workload(work.function, inputs, options)


def detr_costs(rng: np.random.Generator, queries: int, targets: int, crowded: bool) -> np.ndarray:
    """2 focal + 5 L1 - 2 GIoU, as from an untrained DETR."""
    truth, guess = (
        np.hstack([rng.uniform(0.1, 0.9, (n, 2)), np.exp(rng.uniform(-3.5, -0.5, (n, 2)))])
        for n in (targets, queries)
    )
    labels = rng.integers(0, 80, targets)
    if crowded:  # Small targets of one class in one corner all want the same queries.
        truth, labels = truth * 0.15 + (0.1, 0.1, 0, 0), labels * 0
    p = 1 / (1 + np.exp(-rng.normal(-4.6, 0.5, (queries, 80))[:, labels]))
    focal = -0.25 * (1 - p) ** 2 * np.log(p) + 0.75 * p**2 * np.log(1 - p)
    a, b = guess[:, None], truth[None]
    near, far = ([x[..., :2] + side * x[..., 2:] for x in (a, b)] for side in (-0.5, 0.5))
    both = (np.minimum(*far) - np.maximum(*near)).clip(0).prod(-1)
    union = a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - both
    giou = both / union + union / (np.maximum(*far) - np.minimum(*near)).prod(-1) - 1
    return 2 * focal + 5 * np.abs(a - b).sum(-1) - 2 * giou


def assigning(
    images: int, queries: int, targets: tuple[int, int], crowded: bool, seed: int = 0
) -> Workload:
    """`targets` are the fewest and the most of an image."""
    rng, (fewest, most) = np.random.default_rng(seed), targets
    counts, costs = rng.integers(fewest, most + 1, images), np.zeros((images, queries, most), "f")
    for image, count in enumerate(counts):
        costs[image, :, :count] = detr_costs(rng, queries, count, crowded)
    return Workload(
        "linear_assignment", {"costs": costs, "valid": np.arange(most) < counts[:, None]}
    )


def eight_calls(make: Callable[..., Workload], *args: Any) -> Workload:
    return replace(make(*args), later_inputs=[make(*args, seed=k).inputs for k in range(1, 8)])


def planes(*shape: int) -> Workload:
    features = np.random.default_rng(0).standard_normal(shape, np.float32)
    return Workload("max_pool_with_mask", {"features": features}, {"pool_size": 2})


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "align_box": lambda: regions("roi_align", 2, 256, IMAGE, 256, sampling_ratio=2),
    "align_c4": lambda: regions("roi_align", 1, 128, IMAGE, 1024, output_size=14, sampling_ratio=0),
    "align_fpn": lambda: regions(
        "multilevel_roi_align", 1, 1000, IMAGE, 256, strides=PYRAMID_STRIDES, sampling_ratio=2
    ),
    "pool_vgg": lambda: regions("roi_pool", 1, 300, (600, 1000), 512),
    "ps_rfcn": lambda: regions("ps_roi_pool", 1, 300, (600, 1000), 21 * 49),
    "iou_ssd": lambda: eight_calls(pairs, 200, 8732),
    "iou_rpn": lambda: eight_calls(pairs, 30, 242991),
    "iou_rpn_swapped": lambda: eight_calls(pairs, 30, 242991, True),
    "match_rpn": lambda: anchors_and_targets(242991, 30),
    "assign_detr": lambda: eight_calls(assigning, 56, 300, (1, 50), False),  # 8 images, 7 outputs.
    "assign_dino": lambda: eight_calls(assigning, 8, 900, (100, 100), False),
    "assign_crowded": lambda: eight_calls(assigning, 8, 900, (100, 100), True),
    "nms_rpn": lambda: eight_calls(scored, 6000),
    "nms_huge": lambda: scored(1_000_000, 100),
    "detect_rcnn": lambda: eight_calls(detections, (4, 1000, 80), True, 0.05, 100),
    "detect_dense": lambda: detections((1, 49104, 90), False, 0.001, 300),
    "soft_nms": lambda: softly(scored(6000)),
    "crop_masks": lambda: masks_to_crop(20, 128),
    "paste_masks": lambda: masks_to_paste(100),
    "mask_segnet": lambda: planes(4, 360, 480, 64),
    "warp": lambda: warping(4, 128, 160, 64),
    "warp_nearest": lambda: warping(4, 128, 160, 64, mode="nearest"),
    "warp_bicubic": lambda: warping(4, 128, 160, 64, mode="bicubic"),
    "warp_first": lambda: channels_first(WORKLOADS["warp"]()),
    "warp_frames": lambda: warping(4, 540, 960, 3),
    "warp_flow": lambda: warping(8, 384, 512, 2),
    "mask_points": lambda: on_masks(100, 128, 12544),
    "correlation": lambda: looking_up(55, 64),
    "attend_encoder": attending,
    "attend_decoder": lambda: attending(900),
    "deform_conv": lambda: deforming(2, 50, 76, 256),
    "rotated_iou": lambda: rotated(pairs(100, 20000)),
    "rotated_nms": lambda: rotated(scored(6000), iou_threshold=0.5),
    "rotated_align": lambda: rotated(WORKLOADS["align_box"]()),
}
