"""Labelled images, from a Pascal VOC folder or drawn at random, and batches of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageDraw, ImageOps

Canvas = tuple[int, int]  # Height and width.


class DataError(Exception):
    """A fault in the user's files."""


@dataclass
class Scene:
    image: np.ndarray  # [H, W, 3] uint8, the size of the canvas
    boxes: np.ndarray  # [M, 4] xyxy, in pixels of `image`
    names: list[str]
    difficult: list[bool]


def read_voc(folder: Path, split: str, canvas: Canvas) -> list[Scene]:
    listing = folder / "ImageSets" / "Main" / f"{split}.txt"
    try:
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise DataError(f"{listing}: cannot read this split as UTF-8 text. {error}") from None
    stems = [line.strip() for line in lines if line.strip()]
    if not stems:
        raise DataError(f"{listing}: lists no image.")
    photographs = {path.stem: path for path in sorted((folder / "JPEGImages").glob("*"))}
    scenes = []
    for stem in stems:
        boxes, names, difficult = read_annotation(folder / "Annotations" / f"{stem}.xml")
        path = photographs.get(stem, folder / "JPEGImages" / f"{stem}.jpg")
        image, scale = read_image(path, canvas)
        scenes.append(Scene(image, boxes * np.float32(scale), names, difficult))
    return scenes


def read_annotation(path: Path) -> tuple[np.ndarray, list[str], list[bool]]:
    try:
        root = ElementTree.parse(path).getroot()
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise DataError(f"{path}: cannot read this annotation. {error}") from None
    if root.tag != "annotation":
        raise DataError(f"{path}: expected <annotation>, found <{root.tag}>.")

    def text(item: ElementTree.Element, tag: str) -> str:
        if value := item.findtext(tag, "").strip():
            return value
        raise DataError(f"{path}: an object has no <{tag}>.")

    def coordinate(item: ElementTree.Element, tag: str) -> float:
        value = text(item, f"bndbox/{tag}")
        try:
            if math.isfinite(float(value)):
                return float(value)
        except ValueError:
            pass
        raise DataError(f"{path}: <{tag}> must be a number, got {value!r}.")

    items = root.findall("object")
    corners = [
        [coordinate(item, tag) for tag in ("xmin", "ymin", "xmax", "ymax")] for item in items
    ]
    for x1, y1, x2, y2 in corners:
        if x2 < x1 or y2 < y1:
            raise DataError(f"{path}: the box {[x1, y1, x2, y2]} ends before it starts.")
    return (
        np.array(corners, np.float32).reshape(-1, 4),
        [text(item, "name") for item in items],
        [item.findtext("difficult", "").strip() == "1" for item in items],
    )


def read_image(path: Path, canvas: Canvas) -> tuple[np.ndarray, float]:
    """Fits the image into the top left of the canvas, and also returns the scale."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file).convert("RGB")
    except OSError as error:
        raise DataError(f"{path}: cannot read this image. {error}") from None
    scale = min(canvas[0] / image.height, canvas[1] / image.width)
    return np.asarray(ImageOps.pad(image, canvas[::-1], centering=(0, 0))), scale


def generate(count: int, canvas: Canvas, seed: int) -> list[Scene]:
    """Up to four shapes on noise. Some scenes are empty."""
    rng = np.random.default_rng(seed)
    scenes = []
    for _ in range(count):
        image = Image.fromarray(rng.integers(0, 90, (*canvas, 3), np.uint8))
        draw = ImageDraw.Draw(image)
        sizes = (
            rng.uniform(0.12, 0.45, (rng.integers(5), 1)) * min(canvas) * rng.uniform(0.8, 1.2, 2)
        )
        near = rng.uniform(size=sizes.shape) * (np.array(canvas[::-1]) - sizes)
        boxes = np.hstack([near, near + sizes]).round().astype(np.float32)
        names = [str(name) for name in rng.choice(["disc", "square", "triangle"], len(boxes))]
        for (x1, y1, x2, y2), name in zip(boxes.tolist(), names, strict=True):
            colour = tuple(rng.integers(110, 256, 3).tolist())
            if name == "triangle":
                draw.polygon([(x1, y2), (x2, y2), ((x1 + x2) / 2, y1)], colour)
            else:
                (draw.ellipse if name == "disc" else draw.rectangle)((x1, y1, x2, y2), colour)
        scenes.append(Scene(np.asarray(image), boxes, names, [False] * len(names)))
    return scenes


def batches(
    scenes: Sequence[Scene], classes: Sequence[str], size: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Endless batches of images, boxes and labels, with random mirroring, shifts and colour.

    Boxes are padded with zeros and labels with -1, so every batch has one shape.
    """
    rng = np.random.default_rng(0)
    most = max(1, *(len(scene.boxes) for scene in scenes))
    height, width, _ = scenes[0].image.shape
    while True:
        images = np.zeros((size, height, width, 3), np.float32)
        boxes, labels = np.zeros((size, most, 4), np.float32), np.full((size, most), -1, np.int32)
        for k, index in enumerate(rng.integers(len(scenes), size=size)):
            scene = scenes[index]
            image, corners = Image.fromarray(scene.image), scene.boxes
            if rng.integers(2):
                image = ImageOps.mirror(image)
                corners = corners[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
            dx, dy = rng.integers(-8, 9, 2).tolist()
            images[k] = np.asarray(image.crop((dx, dy, dx + width, dy + height)))
            images[k] *= rng.uniform(0.85, 1.15) * rng.uniform(0.95, 1.05, 3).astype(np.float32)
            boxes[k, : len(corners)] = np.clip(corners - (dx, dy, dx, dy), 0, (width, height) * 2)
            labels[k, : len(corners)] = [classes.index(name) for name in scene.names]
        yield images, boxes, labels
