"""Reads a data set in COCO's format."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask

from examples.detection.checks import ROTATED, check_boxes, class_name
from examples.detection.data import Canvas, DataError, Scene, encode
from examples.detection.images import fit_image, open_image

FAULTS = (AttributeError, KeyError, OverflowError, TypeError, ValueError)


def read_coco(path: Path, folder: Path, canvas: Canvas, with_masks: bool) -> list[Scene]:
    """`folder` holds the images. With masks, the boxes are worked out from them."""
    try:
        dataset = json.loads(path.read_bytes())
        names = {str(x["id"]): class_name(x["name"]) for x in dataset["categories"]}
        if any(names[str(x["id"])] != class_name(x["name"]) for x in dataset["categories"]):
            raise ValueError("two categories have the same id")
        # Ids are text here, as some tools write 1 in one place and "1" in another.
        records = {str(record["id"]): record for record in dataset["images"]}
        if len(records) < len(dataset["images"]):
            raise ValueError("two images have the same id")
        files = {
            k: folder / record["file_name"].replace("\\", "/") for k, record in records.items()
        }
        annotations = defaultdict(list)
        for annotation in dataset["annotations"]:
            if str(annotation["image_id"]) not in records:
                raise ValueError(f"annotation {annotation.get('id')} has an unknown image_id")
            annotations[str(annotation["image_id"])].append(annotation)
    except (OSError, *FAULTS) as error:
        raise DataError(f"{path}: cannot read this as COCO's JSON: {_cause(error)}.") from None

    scenes, boxes, sizes = [], [], []
    for number, (key, record) in enumerate(records.items(), 1):
        if number % 1000 == 0:
            print(f"{number} of {len(records)} images", file=sys.stderr)
        try:
            image = open_image(files[key])
        except DataError as error:
            raise DataError(f"{path}, image {key}: {error}") from None
        stated = record.get("width") or image.width, record.get("height") or image.height
        if stated not in (image.size, tuple(map(str, image.size))):
            both = "{!r} x {!r}, but it is {} x {}".format(*stated, *image.size)
            raise DataError(f"{path}, image {key}: the size of {files[key]} is given as {both}.")
        pixels, scale = fit_image(image, canvas)
        scene = Scene(
            pixels, np.zeros((0, 4), np.float32), [], [], has_crowds=True, source=str(path)
        )
        for annotation in annotations[key]:
            try:
                _add(scene, annotation, names, (image.height, image.width), scale, with_masks)
            except FAULTS as error:
                place = f"{path}, annotation {annotation.get('id')} of {files[key].name}"
                raise DataError(f"{place}: {_cause(error)}.") from None
        scenes.append(scene)
        boxes.append(scene.boxes / scale)
        sizes += [image.size] * len(scene.boxes)
    if sizes:
        check_boxes(path, np.concatenate(boxes), sizes)
    elif annotations:
        raise DataError(f"{path}: no mask shows. Outlines must be in pixels, and on their images.")
    crowds = [is_crowd for scene in scenes for is_crowd in scene.difficult]
    if crowds and all(crowds):
        raise DataError(
            f"{path}: every object has iscrowd=1, as in CVAT's export of masks, and crowds are "
            "neither trained on nor scored. Set iscrowd to 0 for single objects."
        )
    return scenes


def _cause(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def _add(
    scene: Scene,
    annotation: dict[str, Any],
    names: dict[Any, str],
    size: Canvas,
    scale: float,
    with_masks: bool,
) -> None:
    if str(annotation["category_id"]) not in names:
        raise ValueError(f"no category has the id {annotation['category_id']!r}")
    if with_masks:
        mask = Image.fromarray(_mask_of(annotation.get("segmentation"), size) * 255)
        canvas = scene.image.shape[1::-1]
        fitted = ImageOps.pad(mask, canvas, Image.Resampling.BOX, centering=(0, 0))
        code = encode(np.asarray(fitted) > 127)
        x, y, width, height = coco_mask.toBbox(code)
        if width == 0:  # Too small to show on the canvas.
            return
        scene.masks.append(code)
    else:
        box = np.array(annotation["bbox"], float)
        extras = annotation.get("attributes")  # Where CVAT keeps the angle.
        if float((extras if isinstance(extras, dict) else annotation).get("rotation") or 0) % 180:
            raise ValueError(f"it {ROTATED}")
        if box.shape != (4,) or not np.isfinite(box).all() or min(box[2:]) < 0:
            raise ValueError(f"its bbox must be [x, y, width, height], got {annotation['bbox']}")
        x, y, width, height = box * scale
    scene.boxes = np.vstack([scene.boxes, [x, y, x + width, y + height]], dtype=np.float32)
    scene.names.append(names[str(annotation["category_id"])])
    scene.difficult.append(bool(int(annotation.get("iscrowd") or 0)))


def _mask_of(segmentation: Any, size: Canvas) -> np.ndarray:
    if not segmentation:
        raise ValueError("it has no segmentation. Boxes alone can train examples.faster_rcnn")
    if isinstance(segmentation, dict):
        counts = segmentation["counts"]
        runs = np.array(_runs_of(counts) if isinstance(counts, str) else counts, np.int64)
        if tuple(segmentation["size"]) != size:
            raise ValueError(f"its mask has the size {segmentation['size']}, not {list(size)}")
        if runs.min(initial=0) < 0 or sum(runs.tolist()) != size[0] * size[1]:
            raise ValueError("its runs do not add up to the image")
        return np.repeat(np.arange(len(runs), dtype=np.uint8) % 2, runs).reshape(size, order="F")
    polygons = [np.array(polygon, float) for polygon in segmentation]
    if any(p.ndim != 1 or len(p) % 2 or not np.all(abs(p) <= 10 * max(size)) for p in polygons):
        raise ValueError("a polygon must be a list x1, y1, x2, y2, ... of points near the image")
    outlines = [polygon.tolist() for polygon in polygons if len(polygon) >= 6]
    if not outlines:
        raise ValueError("it has no polygon of three points, as in [[x1, y1, x2, y2, x3, y3]]")
    return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(outlines, *size)))


def _runs_of(text: str) -> list[int]:
    """pycocotools would read past the end of a damaged code.

    A letter has five bits of a signed number, and a sixth that says that more follow. From the
    fourth on, a number is the change from the run two before.
    """
    runs: list[int] = []
    number = shift = 0
    for letter in text:
        bits = ord(letter) - ord("0")
        if not 0 <= bits < 64 or shift > 30:
            raise ValueError("its run-length code is damaged")
        number, shift = number | (bits & 31) << shift, shift + 5
        if not bits & 32:
            number -= (bits & 16) << shift - 4
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    return runs
