"""COCO's figures, computed by faster-coco-eval from lists of objects."""

import importlib
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

FIGURES = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl")
Annotation: TypeAlias = dict[str, Any]  # One object, with the keys of COCO's files.


def evaluator() -> ModuleType:
    try:
        return importlib.import_module("faster_coco_eval")
    except ImportError as error:
        raise ImportError(
            "COCOEvaluation needs the package's `coco` extra. Run `pip install faster-coco-eval`."
        ) from error


def annotations(image: int, objects: dict[str, np.ndarray]) -> list[Annotation]:
    """From the columns of one image's objects, whose `boxes` are `xyxy`."""
    near, size = objects["boxes"][:, :2], objects["boxes"][:, 2:] - objects["boxes"][:, :2]
    columns = {
        "category_id": objects["classes"].astype(int).tolist(),
        "bbox": np.hstack([near, size]).tolist(),
        "area": size.prod(1).tolist(),
        "iscrowd": objects.get("iscrowd", np.zeros(len(size))).astype(bool).astype(int).tolist(),
    }
    if "scores" in objects:
        columns["score"] = objects["scores"].tolist()
    if "masks" in objects:
        masks = objects["masks"] > 0.5
        encode = evaluator().mask.encode
        columns["segmentation"] = [encode(np.asfortranarray(mask, np.uint8)) for mask in masks]
        # As in COCO's files, a target's area is that of its mask. A detection has two.
        columns["mask_area" if "scores" in objects else "area"] = list(map(np.count_nonzero, masks))
    if "area" in objects:
        columns["area"] = objects["area"].tolist()
    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, row, strict=True), image_id=image) for row in rows]


def figures(
    images: list[dict[str, int]], targets: list[Annotation], found: list[Annotation], kind: str
) -> dict[str, float]:
    """The twelve figures and each class's own, for the `kind` "bbox" or "segm"."""
    classes = sorted({target["category_id"] for target in targets})
    if not classes:
        return dict.fromkeys(FIGURES, -1.0)
    for number, item in enumerate([*targets, *found], 1):
        item["id"] = number
    if kind == "segm":
        found = [item | {"area": item["mask_area"]} for item in found]
    shared = {"images": images, "categories": [{"id": k} for k in classes]}
    data_sets = (evaluator().COCO(shared | {"annotations": x}) for x in (targets, found))
    evaluation = evaluator().COCOeval_faster(*data_sets, kind, print_function=lambda *_: None)
    evaluation.run()
    result = dict(zip(FIGURES, map(float, evaluation.stats), strict=True))
    precision = evaluation.eval["precision"][..., 0, -1]  # [IoU thresholds, recalls, classes]
    for place, label in enumerate(classes):
        result[f"AP/{label}"] = float(precision[..., place].mean())
        result[f"AP50/{label}"] = float(precision[0, :, place].mean())
    return result
