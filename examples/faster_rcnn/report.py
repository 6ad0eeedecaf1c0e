"""Scores detections and draws them."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from examples.faster_rcnn.data import Scene

Detections = dict[str, np.ndarray]  # boxes, labels and scores, each with a row for an image


def _as_coco(
    images: int, classes: int, objects: list[tuple[int, int, np.ndarray, dict[str, Any]]]
) -> COCO:
    annotations = []
    for number, (image, label, box, extra) in enumerate(objects, 1):
        x1, y1, x2, y2 = box.tolist()
        size = [x2 - x1, y2 - y1]
        annotations.append(
            {
                "id": number,
                "image_id": image,
                "category_id": label,
                "bbox": [x1, y1, *size],
                "area": size[0] * size[1],
                **extra,
            }
        )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": k} for k in range(images)],
        "categories": [{"id": k} for k in range(classes)],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def average_precision(
    scenes: Sequence[Scene], found: Detections, classes: Sequence[str]
) -> dict[str, float]:
    """COCO's AP and AP50, and AP50 for each class that the scenes have."""
    # COCO ignores crowds as Pascal VOC ignores difficult objects.
    truths = [
        (k, classes.index(name), box, {"iscrowd": int(difficult)})
        for k, scene in enumerate(scenes)
        for box, name, difficult in zip(scene.boxes, scene.names, scene.difficult, strict=True)
    ]
    guesses = [
        (
            int(k),
            int(found["labels"][k, i]),
            found["boxes"][k, i],
            {"score": float(found["scores"][k, i])},
        )
        for k, i in np.argwhere(found["scores"] > 0)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        both = (_as_coco(len(scenes), len(classes), objects) for objects in (truths, guesses))
        evaluation = COCOeval(*both, "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    by_class = evaluation.eval["precision"][0, :, :, 0, -1].mean(0)
    return {
        "AP": evaluation.stats[0],
        "AP50": evaluation.stats[1],
        **{f"AP50 {name}": ap for name, ap in zip(classes, by_class, strict=True) if ap >= 0},
    }


def draw(scenes: Sequence[Scene], found: Detections, classes: Sequence[str], path: Path) -> None:
    figure = Figure(figsize=(15, 8), layout="constrained")
    figure.suptitle("Detections with a score above 0.5. Labelled objects are dotted.")
    for k, axes in enumerate(figure.subplots(2, 3).flat):
        axes.axis("off")
        if k >= len(scenes):
            continue
        axes.imshow(scenes[k].image)
        for box in scenes[k].boxes:
            axes.add_patch(
                Rectangle(box[:2], *(box[2:] - box[:2]), fill=False, ls=":", color="gray")
            )
        for i in np.flatnonzero(found["scores"][k] > 0.5):
            box, label, score = (found[key][k, i] for key in ("boxes", "labels", "scores"))
            axes.add_patch(Rectangle(box[:2], *(box[2:] - box[:2]), fill=False, color=f"C{label}"))
            caption = f"{classes[label]} {score:.2f}"
            axes.text(
                box[0],
                box[1],
                caption,
                size=7,
                color="white",
                va="top",
                parse_math=False,
                bbox={"facecolor": f"C{label}", "linewidth": 0, "pad": 1},
            )
    figure.savefig(path)
