"""Times `COCOEvaluation` beside the library that it uses, and measures its memory.

python -m benchmarks.evaluation
"""

import resource
import time
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from benchmarks.timing import in_new_process
from benchmarks.workloads import proposals
from tf_roi_ops.callbacks import COCOEvaluation

CLASSES, TARGETS, DETECTIONS, BATCH = 80, 8, 100, 10
Batch = tuple[dict[str, np.ndarray], dict[str, np.ndarray]]


def batch(rng: np.random.Generator) -> Batch:
    """Detections and targets. The detections are noisy copies, half of them of a wrong class."""
    boxes = np.stack([proposals(rng, 200)[:TARGETS] for _ in range(BATCH)])
    classes = rng.integers(0, CLASSES, (BATCH, TARGETS))
    of, shape = rng.integers(0, TARGETS, DETECTIONS), (BATCH, DETECTIONS)
    found = {
        "boxes": boxes[:, of] + rng.normal(0, 10, (*shape, 4)),
        "classes": np.where(
            rng.random(shape) < 0.5, classes[:, of], rng.integers(0, CLASSES, shape)
        ),
        "scores": rng.random(shape, np.float32),
    }
    return found, {"boxes": boxes.astype(float), "classes": classes}


def as_annotations(batches: list[dict[str, np.ndarray]]) -> list[dict[str, Any]]:
    columns = {key: np.concatenate([x[key] for x in batches]).tolist() for key in batches[0]}
    listed: list[dict[str, Any]] = []
    for image, boxes in enumerate(columns["boxes"]):
        for k, (x1, y1, x2, y2) in enumerate(boxes):
            own: dict[str, Any] = {"id": len(listed) + 1, "image_id": image, "iscrowd": 0}
            own |= {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
            own |= {"score": columns["scores"][image][k]} if "scores" in columns else {}
            listed.append(own | {"category_id": columns["classes"][image][k]})
    return listed


def measure(images: int, is_ours: bool) -> None:
    rng = np.random.default_rng(0)
    batches = [batch(rng) for _ in range(images // BATCH)]
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if is_ours:
        start = time.perf_counter()
        figure = COCOEvaluation(batches).evaluate(lambda found: found)["AP"]
    else:  # The library gets its lists for free.
        shared = {
            "images": [{"id": k} for k in range(images)],
            "categories": [{"id": k} for k in range(CLASSES)],
        }
        lists = [as_annotations([x[side] for x in batches]) for side in (1, 0)]
        start = time.perf_counter()
        evaluation = COCOeval_faster(*(COCO(shared | {"annotations": x}) for x in lists), "bbox")
        evaluation.run()
        figure = evaluation.stats[0]
    seconds = time.perf_counter() - start
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    who = "COCOEvaluation" if is_ours else "faster-coco-eval"
    print(f"{who:<18}{images:5} images {seconds:6.2f} s {megabytes:6.0f} MB  AP {figure:.6f}")


if __name__ == "__main__":
    for count in (500, 5000):
        for side in (True, False):
            in_new_process(measure, count, side)
