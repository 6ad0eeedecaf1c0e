"""Scores detections and draws them."""

import contextlib
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from examples.faster_rcnn.data import Scene, encode

Detections = dict[str, np.ndarray]  # boxes, labels, scores and any masks, with a row for an image
Detector = Callable[[np.ndarray], Detections]
CONFIDENT = 0.5


def detect(detector: Detector, scenes: Sequence[Scene]) -> Detections:
    """One image at a time, and with masks as run-length codes, as they would fill the memory."""
    rows = []
    for scene in scenes:
        found = {k: v[0] for k, v in detector(scene.image[None].astype(np.float32)).items()}
        if "masks" in found:
            found["masks"] = np.array([encode(mask) for mask in found["masks"]])
        rows.append(found)
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def agreement(first: Detections, second: Detections) -> str:
    """Scores that all but tie may swap places, so each detection looks for its twin."""
    confident = np.argwhere(first["scores"] > CONFIDENT)
    twins = pixels = 0
    for k, i in confident:
        gaps = abs(second["boxes"][k] - first["boxes"][k, i]).max(1)
        gaps += second["labels"][k] != first["labels"][k, i]
        twins += gaps.min() < 0.01
        if "masks" in first and gaps.min() < 0.01:
            a, b = map(coco_mask.decode, (first["masks"][k, i], second["masks"][k, gaps.argmin()]))
            pixels += int(np.sum(a != b))
    text = f"It has {twins} of the model's {len(confident)} detections above {CONFIDENT}"
    return text + (f", and their masks differ in {pixels} pixels." if "masks" in first else ".")


def _as_coco(scenes: Sequence[Scene], classes: int, objects: list[dict[str, Any]]) -> COCO:
    annotations = []
    for number, item in enumerate(objects, 1):
        x1, y1, x2, y2 = item["box"].tolist()
        box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
        annotations.append({"id": number, **box, **item})
    height, width, _ = scenes[0].image.shape
    coco = COCO()
    coco.dataset = {
        "images": [{"id": k, "height": height, "width": width} for k in range(len(scenes))],
        "categories": [{"id": k} for k in range(classes)],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def average_precision(
    scenes: Sequence[Scene], found: Detections, classes: Sequence[str]
) -> dict[str, float]:
    """COCO's AP and AP50, and AP50 for each class that the scenes have, of boxes and any masks."""
    has_masks = "masks" in found
    truths = [
        {
            "image_id": k,
            "category_id": classes.index(name),
            "box": scene.boxes[i],
            "iscrowd": int(scene.difficult[i]),
            "segmentation": has_masks and scene.masks[i],
        }
        for k, scene in enumerate(scenes)
        for i, name in enumerate(scene.names)
    ]
    guesses = [
        {
            "image_id": int(k),
            "category_id": int(found["labels"][k, i]),
            "box": found["boxes"][k, i],
            "score": float(found["scores"][k, i]),
            "segmentation": has_masks and found["masks"][k, i],
        }
        for k, i in np.argwhere(found["scores"] > 0)
    ]
    scores = {}
    for kind, prefix in ({"bbox": "box ", "segm": "mask "} if has_masks else {"bbox": ""}).items():
        with contextlib.redirect_stdout(io.StringIO()):
            both = (_as_coco(scenes, len(classes), objects) for objects in (truths, guesses))
            evaluation = COCOeval(*both, kind)
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
        scores[f"{prefix}AP"], scores[f"{prefix}AP50"] = evaluation.stats[:2]
        by_class = zip(classes, evaluation.eval["precision"][0, :, :, 0, -1].mean(0), strict=True)
        scores |= {f"{prefix}AP50 {name}": ap for name, ap in by_class if ap >= 0 and classes[1:]}
    return scores


def draw(scenes: Sequence[Scene], found: Detections, classes: Sequence[str], path: Path) -> None:
    height, width, _ = scenes[0].image.shape
    figure = Figure(figsize=(15, min(10 * height / width, 30) + 0.4), layout="constrained")
    figure.suptitle(f"Detections with a score above {CONFIDENT}. Labelled objects are dotted.")
    for k, axes in enumerate(figure.subplots(2, 3).flat):
        axes.axis("off")
        if k < len(scenes):
            _draw_scene(axes, scenes[k], {name: rows[k] for name, rows in found.items()}, classes)
    figure.savefig(path)


def _draw_scene(axes: Axes, scene: Scene, found: Detections, classes: Sequence[str]) -> None:
    height, width, _ = scene.image.shape
    tints = np.zeros((height, width, 4))
    for box in scene.boxes:
        axes.add_patch(Rectangle(box[:2], *(box[2:] - box[:2]), fill=False, ls=":", color="gray"))
    for i in np.flatnonzero(found["scores"] > CONFIDENT):
        box, label, score = (found[key][i] for key in ("boxes", "labels", "scores"))
        if "masks" in found:
            tints[coco_mask.decode(found["masks"][i]) > 0] = colormaps["hsv"](i * 0.38 % 1, 0.5)
        else:
            axes.add_patch(Rectangle(box[:2], *(box[2:] - box[:2]), fill=False, color=f"C{label}"))
        if len(classes) > 1:
            caption, frame = f"{classes[label]} {score:.2f}", {"fc": f"C{label}", "lw": 0, "pad": 1}
            axes.text(
                box[0], box[1], caption, size=7, c="w", va="top", parse_math=False, bbox=frame
            )
    for layer in (scene.image, tints):
        axes.imshow(layer, extent=(0, width, height, 0))
