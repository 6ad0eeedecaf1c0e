"""Draws detections over their images."""

from collections.abc import Sequence
from pathlib import Path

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
            _draw_scene(axes, scenes[k], found[k], classes)
    figure.savefig(path)


def _draw_scene(axes: Axes, scene: Scene, found: Detections, classes: Sequence[str]) -> None:
    height, width, _ = scene.image.shape
    tints = np.zeros((height, width, 4))
    for box in scene.boxes:
        axes.add_patch(Rectangle(box[:2], *(box[2:] - box[:2]), fill=False, ls=":", color="gray"))
    for i in np.flatnonzero(found["scores"] > CONFIDENT):
        box, label, score = (found[key][i] for key in ("boxes", "labels", "scores"))
        if "masks" in found:
            tints[found["masks"][i]] = colormaps["hsv"](i * 0.38 % 1, 0.5)
        else:
            axes.add_patch(Rectangle(box[:2], *(box[2:] - box[:2]), fill=False, color=f"C{label}"))
        if len(classes) > 1:
            caption, frame = f"{classes[label]} {score:.2f}", {"fc": f"C{label}", "lw": 0, "pad": 1}
            axes.text(
                box[0], box[1], caption, size=7, c="w", va="top", parse_math=False, bbox=frame
            )
    for layer in (scene.image, tints):
        axes.imshow(layer, extent=(0, width, height, 0))
