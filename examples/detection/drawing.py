"""Draws detections over their images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from examples.detection.data import Scene

Detections = dict[str, np.ndarray]  # The boxes, labels, scores and any masks of one image.
CONFIDENT = 0.5


def draw(
    scenes: Sequence[Scene], found: Sequence[Detections], classes: Sequence[str], path: Path
) -> None:
    height, width, _ = scenes[0].image.shape
    figure = Figure(figsize=(15, min(10 * height / width, 30) + 0.4), layout="constrained")
    figure.suptitle(f"Detections with a score above {CONFIDENT}. Labelled objects are dotted.")
    for k, axes in enumerate(figure.subplots(2, 3).flat):
        axes.axis("off")
        if k < len(scenes):
            for box in scenes[k].boxes:
                axes.add_patch(_rectangle(box, ls=":", color="gray"))
            _draw_detections(axes, scenes[k].image, found[k], classes, CONFIDENT, text_size=7)
    figure.savefig(path)


def draw_one(
    image: np.ndarray, found: Detections, classes: Sequence[str], threshold: float, path: Path
) -> None:
    """Writes a picture whose longer side is 1,000 pixels."""
    figure = Figure(figsize=np.maximum(np.array(image.shape[1::-1]) * 8 / max(image.shape), 0.1))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.axis("off")
    _draw_detections(axes, image, found, classes, threshold, text_size=14)
    figure.savefig(path, dpi=125)


def _rectangle(box: np.ndarray, **style: Any) -> Rectangle:
    return Rectangle((box[0], box[1]), *(box[2:] - box[:2]), fill=False, **style)


def _draw_detections(
    axes: Axes,
    image: np.ndarray,
    found: Detections,
    classes: Sequence[str],
    threshold: float,
    text_size: float,
) -> None:
    height, width, _ = image.shape
    layers = [image, np.zeros((height, width, 4), np.uint8)] if "masks" in found else [image]
    for i in np.flatnonzero(found["scores"] > threshold):
        box, label, score = (found[key][i] for key in ("boxes", "labels", "scores"))
        if "masks" in found:
            layers[1][found["masks"][i]] = colormaps["hsv"](i * 0.38 % 1, 0.5, bytes=True)
        else:
            axes.add_patch(_rectangle(box, color=f"C{label}", lw=text_size / 5))
        if len(classes) > 1:
            caption, frame = f"{classes[label]} {score:.2f}", {"fc": f"C{label}", "lw": 0, "pad": 1}
            axes.text(
                box[0],
                box[1],
                caption,
                size=text_size,
                c="w",
                va="top",
                parse_math=False,
                bbox=frame,
            )
    for layer in layers:
        axes.imshow(layer, extent=(0, width, height, 0))
