"""Labelled images: their form, some drawn at random, and batches of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from pycocotools import mask as coco_mask

Canvas = tuple[int, int]  # Height and width.
MaskCode = dict[str, Any]  # pycocotools' run-length code.


class DataError(Exception):
    """A fault in the user's files."""


@dataclass
class Scene:
    image: np.ndarray  # [H, W, 3] uint8, the size of the canvas
    boxes: np.ndarray  # [M, 4] xyxy, in pixels of `image`
    names: list[str]
    difficult: list[bool]  # Or a crowd. Neither counts in the evaluation.
    masks: list[MaskCode] = field(default_factory=list)
    has_crowds: bool = False  # Whether the difficult ones are crowds, which are not trained on.
    source: str = ""  # The file that its labels came from.


def encode(mask: np.ndarray) -> MaskCode:
    return coco_mask.encode(np.asfortranarray(mask, np.uint8))


def generate(count: int, canvas: Canvas, seed: int) -> list[Scene]:
    """Up to four shapes on noise. Some scenes are empty."""
    rng = np.random.default_rng(seed)
    scenes = []
    for _ in range(count):
        image = rng.integers(0, 90, (*canvas, 3), np.uint8)
        numbers = Image.new("L", canvas[::-1])  # Of the shape on top, from 1.
        draw = ImageDraw.Draw(numbers)
        sizes = (
            rng.uniform(0.12, 0.45, (rng.integers(5), 1)) * min(canvas) * rng.uniform(0.8, 1.2, 2)
        )
        near = rng.uniform(size=sizes.shape) * (np.array(canvas[::-1]) - sizes)
        boxes = np.hstack([near, near + sizes]).round().astype(np.float32)
        names = [str(name) for name in rng.choice(["disc", "square", "triangle"], len(boxes))]
        for k, ((x1, y1, x2, y2), name) in enumerate(zip(boxes.tolist(), names, strict=True), 1):
            if name == "triangle":
                draw.polygon([(x1, y2 - 1), (x2 - 1, y2 - 1), ((x1 + x2 - 1) / 2, y1)], k)
            else:
                (draw.ellipse if name == "disc" else draw.rectangle)((x1, y1, x2 - 1, y2 - 1), k)
        masks = [np.asarray(numbers) == k + 1 for k in range(len(names))]
        for mask in masks:
            image[mask] = rng.integers(110, 256, 3)
        scenes.append(Scene(image, boxes, names, [False] * len(names), list(map(encode, masks))))
    return scenes


def batches(
    scenes: Sequence[Scene],
    classes: Sequence[str],
    size: int,
    with_masks: bool = False,
    shift: int = 8,
) -> Iterator[tuple[np.ndarray, ...]]:
    """Endless batches of images, boxes, labels and masks, mirrored, shifted and tinted at random.

    Boxes and masks are padded with zeros and labels with -1, so every batch has one shape.
    """
    rng = np.random.default_rng(0)
    most = max(1, *(len(scene.boxes) for scene in scenes))
    height, width, _ = scenes[0].image.shape
    while True:
        images = np.zeros((size, height, width, 3), np.float32)
        boxes, labels = np.zeros((size, most, 4), np.float32), np.full((size, most), -1, np.int32)
        masks = np.zeros((size, most * with_masks, height, width), np.uint8)
        for k, index in enumerate(rng.integers(len(scenes), size=size)):
            scene = scenes[index]
            rows = [
                i for i, crowd in enumerate(scene.difficult) if not (crowd and scene.has_crowds)
            ]
            corners, mirror = scene.boxes[rows], bool(rng.integers(2))
            if mirror:
                corners = corners[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
            dx, dy = rng.integers(-shift, shift + 1, 2).tolist()
            images[k] = _moved(scene.image, mirror, dx, dy)
            images[k] *= rng.uniform(0.85, 1.15) * rng.uniform(0.95, 1.05, 3).astype(np.float32)
            boxes[k, : len(rows)] = np.clip(corners - (dx, dy, dx, dy), 0, (width, height) * 2)
            labels[k, : len(rows)] = [classes.index(scene.names[i]) for i in rows]
            for place, i in enumerate(rows if with_masks else []):
                masks[k, place] = _moved(coco_mask.decode(scene.masks[i]), mirror, dx, dy)
        yield (images, boxes, labels, masks) if with_masks else (images, boxes, labels)


def _moved(pixels: np.ndarray, mirror: bool, dx: int, dy: int) -> np.ndarray:
    image = Image.fromarray(pixels)
    image = ImageOps.mirror(image) if mirror else image
    return np.asarray(image.crop((dx, dy, dx + image.width, dy + image.height)))


class HeldOut:
    """The scenes as `COCOEvaluation` reads them. It goes one at a time, as masks are large."""

    def __init__(self, scenes: Sequence[Scene], classes: Sequence[str], with_masks: bool) -> None:
        self.scenes, self.classes, self.with_masks = scenes, classes, with_masks

    def __iter__(self) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
        for scene in self.scenes:
            labels = [self.classes.index(name) for name in scene.names]
            targets = {"boxes": [scene.boxes], "labels": [labels], "iscrowd": [scene.difficult]}
            if self.with_masks:
                targets["masks"] = [list(map(coco_mask.decode, scene.masks))]
            yield scene.image[None].astype(np.float32), targets
