"""Reads a Pascal VOC folder."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from examples.detection.data import Canvas, DataError, Scene
from examples.detection.images import fit_image, open_image


def read_voc(folder: Path, split: str, canvas: Canvas) -> list[Scene]:
    photographs = {
        path.stem: path
        for path in sorted((folder / "JPEGImages").glob("*"))
        if path.suffix.lower() in Image.registered_extensions()
    }
    scenes = []
    for line in _read_split(folder / "ImageSets" / "Main" / f"{split}.txt"):
        # The list of one class follows each name with 1, 0 or -1.
        stem = line if line in photographs else re.sub(r"\s+(1|0|-1)$", "", line)
        if stem not in photographs:
            raise DataError(f"{folder / 'JPEGImages' / line}.jpg: there is no such image.")
        image = open_image(photographs[stem])
        annotation = folder / "Annotations" / f"{stem}.xml"
        boxes, names, difficult = _read_annotation(annotation, image.size)
        pixels, scale = fit_image(image, canvas)
        scenes.append(Scene(pixels, boxes * np.float32(scale), names, difficult))
    return scenes


def _read_split(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise DataError(
            f"{path}: {error.strerror}. It should list the images of this split, one name on a "
            "line. Some tools, such as labelme, leave it to you to write."
        ) from None
    except UnicodeError as error:
        raise DataError(f"{path}: cannot read this split as UTF-8 text. {error}") from None
    if names := [line.strip() for line in lines if line.strip()]:
        return names
    raise DataError(f"{path}: lists no image.")


def _read_annotation(path: Path, size: tuple[int, int]) -> tuple[np.ndarray, list[str], list[bool]]:
    """`size` is the width and the height of the image."""
    try:
        root = ElementTree.parse(path).getroot()
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise DataError(f"{path}: cannot read this annotation. {error}") from None
    if root.tag != "annotation":
        raise DataError(f"{path}: expected <annotation>, found <{root.tag}>.")
    stated = [root.findtext(f"size/{tag}", "").strip().split(".")[0] for tag in ("width", "height")]
    # Some tools leave the size out, or write 0.
    if not {"", "0"} & set(stated) and stated != list(map(str, size)):
        raise DataError(
            f"{path}: its <size> is {' x '.join(stated)}, but the image is {size[0]} x {size[1]}. "
            "Was that resized after it was labelled, or is it turned by its EXIF data?"
        )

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
