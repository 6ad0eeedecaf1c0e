"""What the readers of all formats ask of labels."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from examples.detection.data import DataError, Scene

ROTATED = "is rotated, and these detectors find upright boxes. Export it without its rotation"


def read_text(path: Path, advice: str = "") -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError("It has zero bytes, as UTF-16 does.")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}. {advice}".strip()) from None
    except UnicodeError as error:
        raise DataError(f"{path}: cannot read this as UTF-8 text. {error}") from None
    return text


def class_name(given: Any) -> str:
    """Without the differences that no one can see."""
    name = " ".join(unicodedata.normalize("NFC", "" if given is None else str(given)).split())
    if not name:
        raise ValueError(f"a class has the name {given!r}")
    return name


def check_boxes(path: Path, boxes: Any, sizes: Any) -> None:
    """Refuses a file whose `xyxy` boxes cannot be in the pixels of their images' `(w, h)`."""
    boxes = np.reshape(boxes, (-1, 4))
    if len(boxes) and 0 < boxes.max() <= 1.01:
        raise DataError(f"{path}: all boxes lie between 0 and 1, but they must be in pixels.")
    if len(boxes) and ((boxes[:, :2] >= sizes) | (boxes[:, 2:] < 0)).any(1).all():
        raise DataError(f"{path}: all boxes lie outside their image. Was that resized since?")


def classes_of(scenes: Sequence[Scene]) -> list[str]:
    sources = {name: scene.source for scene in scenes for name in scene.names}
    spellings: dict[str, str] = {}
    for name in sources:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise DataError(
                f"The class {name!r} in {sources[name]} and {other!r} in {sources[other]} differ "
                "only in letter case. Spell them alike, or rename one."
            )
    return sorted(sources)
