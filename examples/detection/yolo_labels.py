"""Reads a data set in YOLO's format: a data.yaml, and a text file of labels for each image."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from examples.detection.checks import class_name, read_text
from examples.detection.data import Canvas, DataError, Scene
from examples.detection.images import fit_image, is_image, open_image


def read_yolo(path: Path, split: str, canvas: Canvas) -> list[Scene]:
    """`split` is a key of the file, "train" or "val"."""
    try:
        # Every value stays text, or a class called "no" would become False.
        config = yaml.load(read_text(path), yaml.BaseLoader)
        if not isinstance(config, dict):
            raise ValueError("it must have the keys train, val and names")
        config = {key.lower(): value for key, value in config.items()}
        names = _names_in(config["names"])
        places = config[split] if isinstance(config[split], list) else [config[split]]
        roots = [path.parent / _path(config.get("path", "")), path.parent]
        images = [image for place in places for image in _images_in(roots, _path(place))]
    except (AttributeError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DataError(f"{path}: cannot read this as YOLO's data.yaml: {cause}.") from None

    @functools.cache
    def files_in(folder: Path) -> dict[str, Path]:
        return {file.name.casefold(): file for file in folder.glob("*")}

    return [_read_scene(image, _labels_of(image, files_in), names, canvas) for image in images]


def _path(text: str) -> Path:
    return Path(text.strip().replace("\\", "/"))


def _names_in(names: Any) -> dict[int, str]:
    if isinstance(names, str):
        raise ValueError("names must be a list of classes, or map their numbers to them")
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {int(number): class_name(name) for number, name in pairs}


def _images_in(roots: list[Path], place: Path) -> list[Path]:
    """`place` is a folder, or a text file that lists images."""
    # Roboflow writes "../train/images" for a folder beside the file.
    choices = [root / place for root in roots] + [roots[-1] / str(place).removeprefix("../")]
    found = next(filter(Path.exists, choices), None)
    if found is None or place == Path():
        raise ValueError(f"there is no folder or list of images at '{place}'")
    if found.is_dir():
        return sorted(filter(is_image, found.rglob("*")))
    return [found.parent / _path(line) for line in read_text(found).splitlines() if line.strip()]


def _labels_of(image: Path, files_in: Callable[[Path], dict[str, Path]]) -> Path | None:
    """The file lies under `labels` in place of the last `images`, or beside the image.

    An image with no such file has no objects.
    """
    folders = [image.parent]
    if top := next((x for x in image.parents if x.name.casefold() == "images"), None):
        labels = files_in(top.parent).get("labels", top)
        folders.insert(0, labels / image.parent.relative_to(top))
    for path in (folder / f"{image.stem}.txt" for folder in folders):
        if found := path if path.exists() else files_in(path.parent).get(path.name.casefold()):
            return found
    return None


def _read_scene(path: Path, labels: Path | None, names: dict[int, str], canvas: Canvas) -> Scene:
    image = open_image(path)
    pixels, scale = fit_image(image, canvas)
    classes, boxes = [], []
    for number, line in enumerate(read_text(labels).splitlines() if labels else [], 1):
        try:
            if row := [float(word) for word in line.split()]:
                if row[0] not in names:
                    raise ValueError(f"names in the data.yaml has no class {row[0]:g}")
                boxes.append(_box_of(np.array(row[1:])) * np.tile(image.size, 2) * scale)
                classes.append(names[int(row[0])])
        except ValueError as error:
            raise DataError(
                f"{labels}, line {number}: {error}. A line has a class and the x, y, width and "
                "height of a box from 0 to 1, with spaces between them and decimal points."
            ) from None
    corners = np.array(boxes, np.float32).reshape(-1, 4)
    return Scene(pixels, corners, classes, [False] * len(classes), source=str(labels))


def _box_of(numbers: np.ndarray) -> np.ndarray:
    """Relative `xyxy`, from a centre and a size, or from the points of an outline."""
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError(f"it has {len(numbers) + 1} numbers")
    # Tools overshoot an image's edge a little.
    if not ((numbers > -0.05) & (numbers < 1.05)).all():
        raise ValueError("its numbers are not from 0 to 1")
    if len(numbers) > 4:
        points = numbers.reshape(-1, 2)
        return np.concatenate([points.min(0), points.max(0)])
    if numbers[2:].min() < 0:
        raise ValueError("its width or height is negative")
    return np.concatenate([numbers[:2] - numbers[2:] / 2, numbers[:2] + numbers[2:] / 2])
