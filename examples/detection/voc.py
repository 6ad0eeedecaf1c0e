"""Reads a Pascal VOC folder."""

import math
import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from examples.detection.checks import ROTATED, check_boxes, class_name, read_text
from examples.detection.data import Canvas, DataError, Scene
from examples.detection.images import fit_image, is_image, open_image

FLAGS = {"": False, "0": False, "false": False, "1": True, "true": True}
SPLIT_ADVICE = (
    "It should list the images of this split, one name on a line. Some tools, such as labelme, "
    "leave it to you to write."
)


def read_voc(folder: Path, split: str, canvas: Canvas) -> list[Scene]:
    photographs = defaultdict(list)  # By their names in lower case, with the suffix and without.
    for path in filter(is_image, sorted((folder / "JPEGImages").glob("*"))):
        for name in (path.stem, path.name):
            photographs[name.casefold()].append(path)
    annotations = {path.name.casefold(): path for path in (folder / "Annotations").glob("*")}
    scenes = []
    for line in _read_split(folder / "ImageSets" / "Main" / f"{split}.txt"):
        # The list of one class follows each name with 1, 0 or -1.
        name = line if line.casefold() in photographs else re.sub(r"\s+(1|0|-1)$", "", line)
        if not (found := photographs.get(name.casefold())):
            raise DataError(
                f"{folder / 'JPEGImages' / line}.jpg: there is no such image, though {split}.txt "
                "lists it."
            )
        found = [path for path in found if name in (path.stem, path.name)] or found
        path = folder / "Annotations" / f"{found[0].stem}.xml"
        path = path if path.exists() else annotations.get(path.name.casefold(), path)
        try:
            scenes.append(_read_scene(path, found, canvas))
        except (OSError, LookupError, ValueError, ElementTree.ParseError) as error:
            raise DataError(f"{path}: cannot read this annotation: {error}.") from None
    return scenes


def _read_split(path: Path) -> list[str]:
    if names := list(filter(None, map(str.strip, read_text(path, SPLIT_ADVICE).splitlines()))):
        return names
    raise DataError(f"{path}: lists no image.")


def _read_scene(path: Path, photographs: list[Path], canvas: Canvas) -> Scene:
    root = ElementTree.parse(path).getroot()
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()  # Without any namespace.
    if root.tag != "annotation":
        raise ValueError(f"expected <annotation>, found <{root.tag}>")
    named = PureWindowsPath(root.findtext("filename", "").strip()).name.casefold()
    photographs = [x for x in photographs if x.name.casefold() == named] or photographs
    if len(photographs) > 1:
        raise ValueError(f"its <filename> must name one of {[x.name for x in photographs]}")
    image = open_image(photographs[0])
    stated = [root.findtext(f"size/{tag}", "").strip().split(".")[0] for tag in ("width", "height")]
    # Some tools leave the size out, or write 0.
    if not {"", "0"} & set(stated) and stated != list(map(str, image.size)):
        raise DataError(
            f"{path}: its <size> is {' x '.join(stated)}, but the image is {image.width} x "
            f"{image.height}. Was that resized after it was labelled, or is it turned by its EXIF "
            "data?"
        )

    items = list(root.iter("object"))
    if not items and root.find(".//bndbox") is not None:
        raise ValueError("it has a <bndbox>, but no <object>")
    boxes = np.array(list(map(_box_of, items)), np.float32).reshape(-1, 4)
    check_boxes(path, boxes, image.size)
    pixels, scale = fit_image(image, canvas)
    names, difficult = [class_name(_text(x, "name")) for x in items], list(map(_is_hard, items))
    return Scene(pixels, boxes * np.float32(scale), names, difficult, source=str(path))


def _text(item: Element, tag: str) -> str:
    if value := item.findtext(tag, "").strip():
        return value
    raise ValueError(f"an object has no <{tag}>")


def _number(item: Element, tag: str) -> float:
    value = _text(item, tag)
    try:
        if math.isfinite(float(value)):
            return float(value)
    except ValueError:
        pass
    raise ValueError(f"<{tag}> must be a number, got {value!r}")


def _box_of(item: Element) -> list[float]:
    x1, y1, x2, y2 = box = [_number(item, f"bndbox/{x}") for x in ("xmin", "ymin", "xmax", "ymax")]
    if x2 < x1 or y2 < y1:
        raise ValueError(f"the box {box} ends before it starts")
    # CVAT keeps the angle among the attributes, and the corners as they were before it.
    for tag in ("rotation", "attributes/attribute[name='rotation']/value"):
        if item.findtext(tag) and _number(item, tag) % 180:
            raise ValueError(f"the box {box} {ROTATED}")
    return box


def _is_hard(item: Element) -> bool:
    value = item.findtext("difficult", "").strip()
    if value.lower() not in {*FLAGS, "unspecified"}:
        raise ValueError(f"<difficult> must be 0 or 1, got {value!r}")
    return FLAGS.get(value.lower(), False)
