"""COCO's figures. faster-coco-eval does the matching, and makes the curves."""

import contextlib
import gc
import importlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from tf_roi_ops._evaluation import thresholds
from tf_roi_ops._evaluation.objects import Objects, rows_of, sides_of
from tf_roi_ops._ops.iou.api import box_iou

FIGURES = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl")
MAX_DETECTIONS = 100
Table: TypeAlias = dict[str, np.ndarray]  # A column for each key of an object in COCO's files.


def evaluator() -> ModuleType:
    try:
        return importlib.import_module("faster_coco_eval")
    except ImportError as error:
        raise ImportError(
            "COCOEvaluation needs the package's `coco` extra. Run `pip install faster-coco-eval`."
        ) from error


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Python would search the library's many dicts for cycles, for a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Scenes:
    """Collects the targets and the detections of all images."""

    def __init__(self, box_format: Any) -> None:
        self._box_format = box_format
        self._tables: list[tuple[Table, Table]] = []
        self.sizes: list[dict[str, int]] = []  # The `height` and `width` of each image's masks.

    def add(self, targets: Objects, found: Objects, size: dict[str, int]) -> None:
        of_targets, of_found = (_table_of(x, len(self.sizes), bool(size)) for x in (targets, found))
        if targets["boxes"].shape[1] == 5:
            of_targets["place"] = np.arange(len(targets["boxes"]))
            overlaps = box_iou(
                found["boxes"], targets["boxes"], box_format=self._box_format
            ).numpy()
            if (is_crowd := of_targets["iscrowd"] != 0).any():  # Then it is the share inside.
                pair = found["boxes"], targets["boxes"][is_crowd]
                overlaps[:, is_crowd] = box_iou(*pair, mode="iof", box_format=self._box_format)
            of_found["overlaps"] = np.fromiter(overlaps, object, len(overlaps))
        self._tables.append((of_targets, of_found))
        self.sizes.append(size)

    @_without_garbage_collection()
    def figures(
        self, kind: str, most: int | None, name_of: Callable[[int], str]
    ) -> dict[str, float]:
        """The twelve figures and each class's own, for the `kind` "bbox" or "segm"."""
        targets, found = map(_joined, zip(*self._tables, strict=True))
        classes = np.unique(targets["category_id"]).tolist()
        if not classes:
            return dict.fromkeys(FIGURES, -1.0)
        if kind == "segm":
            found["area"] = found["mask_area"]
        ranks = _ranks(found)
        if most is None:
            is_crowded = _ranks(targets).max() >= MAX_DETECTIONS
            most = max(int(ranks.max(initial=0)) + 1 if is_crowded else 0, MAX_DETECTIONS)
        found = rows_of(found, ranks < most)

        # Classes are independent. One at a time, the library needs little memory, and skips the
        # images that have nothing of a class.
        of_classes, curves = dict[str, float](), []
        tables = zip(_by_class(targets, classes), _by_class(found, classes), strict=True)
        for label, own in zip(classes, tables, strict=True):
            evaluation = _evaluate(kind, self.sizes, *own, most)
            curves.append({key: evaluation.eval[key] for key in ("precision", "recall")})
            precision = curves[-1]["precision"][..., 0, 0, -1]  # [IoU thresholds, recalls]
            figures = {"AP": precision.mean(), "AP50": precision[0].mean()}
            figures |= thresholds.best_f1(*own, _matches_at_half(evaluation, *own))
            of_classes |= {f"{key}/{name_of(label)}": float(x) for key, x in figures.items()}
        evaluation.eval = {key: np.concatenate([x[key] for x in curves], -3) for key in curves[0]}
        evaluation.summarize()
        return dict(zip(FIGURES, map(float, evaluation.stats), strict=True)) | of_classes


def _table_of(objects: Objects, image: int, with_masks: bool) -> Table:
    sides = sides_of(objects)
    table = {
        "image_id": np.full(len(sides), image),
        "category_id": objects["classes"].astype(int),
        "bbox": np.hstack([objects["boxes"][:, :2], sides]),
        "area": sides.prod(1),
        "iscrowd": objects.get("iscrowd", np.zeros(len(sides))).astype(bool).astype(int),
    }
    if "scores" in objects:
        table["score"] = objects["scores"].astype(float)
    if "masks" in objects:
        masks = objects["masks"] > 0.5
        # As in COCO's files, a target's area is that of its mask. A detection has two.
        areas = np.fromiter(map(np.count_nonzero, masks), float)
        table["mask_area" if "scores" in objects else "area"] = areas
    if with_masks:
        codes = (evaluator().mask.encode(np.asfortranarray(mask, np.uint8)) for mask in masks)
        table["segmentation"] = np.fromiter(codes, object)
    if "area" in objects:
        table["area"] = objects["area"].astype(float)
    return table


def _joined(tables: tuple[Table, ...]) -> Table:
    keys = set.intersection(*map(set, tables))
    return {key: np.concatenate([table[key] for table in tables]) for key in keys}


def _ranks(table: Table) -> np.ndarray:
    """Each object's place by score, among those of its class in its image."""
    images, classes = table["image_id"], table["category_id"]
    order, places = (
        np.lexsort([-table.get("score", images), classes, images]),
        np.arange(len(images)),
    )
    starts = (np.diff(images[order], prepend=-1) != 0) | (np.diff(classes[order], prepend=-1) != 0)
    ranks = np.empty_like(places)
    ranks[order] = places - np.maximum.accumulate(np.where(starts, places, 0))
    return ranks


def _by_class(table: Table, classes: list[int]) -> Iterator[Table]:
    order = np.argsort(table["category_id"], kind="stable")
    bounds = np.searchsorted(table["category_id"][order], np.add.outer(classes, [0, 1]))
    return (rows_of(table, order[start:end]) for start, end in bounds)


def _evaluate(
    kind: str, sizes: list[dict[str, int]], targets: Table, found: Table, most: int
) -> Any:
    """The library's matches and curves, for one class."""
    images = [
        sizes[k] | {"id": k} for k in np.union1d(targets["image_id"], found["image_id"]).tolist()
    ]
    shared = {"images": images, "categories": [{"id": int(targets["category_id"][0])}]}
    lists = _annotations(targets), _annotations(found)
    data_sets = (evaluator().COCO(shared | {"annotations": x}) for x in lists)
    evaluation = evaluator().COCOeval_faster(*data_sets, kind, print_function=lambda *_: None)
    evaluation.params.maxDets = [min(1, most), min(10, most), most]
    if kind == "bbox" and "overlaps" in found:
        evaluation.computeIoU = _stored_overlaps(*lists)
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation


def _annotations(table: Table) -> list[dict[str, Any]]:
    rows = zip(*(column.tolist() for column in table.values()), strict=True)
    return [dict(zip(table, row, strict=True), id=k) for k, row in enumerate(rows, 1)]


def _matches_at_half(evaluation: Any, targets: Table, found: Table) -> np.ndarray:
    """Each detection's target at an IoU of 0.5, or -1.

    The library lists the matches of all thresholds as one. COCO's greedy rule finds those of 0.5
    among them: from the best score down, take the free target of the most overlap, or else a crowd.
    """
    listed = evaluation.eval["matched"]
    rows, columns = np.array([key.split("_") for key in listed], int).reshape(-1, 2).T - 1
    overlaps, is_crowd = np.fromiter(listed.values(), float), targets["iscrowd"]
    order = np.lexsort([-columns, -overlaps, is_crowd[columns], rows, -found["score"][rows]])
    matches, is_taken = np.full(len(found["score"]), -1), np.zeros(len(is_crowd), bool)
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if matches[row] < 0 and not is_taken[column]:
            matches[row], is_taken[column] = column, not is_crowd[column]
    return matches


def _stored_overlaps(targets: list[Any], found: list[Any]) -> Callable[[int, int], Any]:
    """Stands for the library's `computeIoU`, which has a row for each detection, from the best."""
    places, rows = defaultdict(list), defaultdict(list)
    for target in targets:
        places[target["image_id"], target["category_id"]].append(target["place"])
    for item in sorted(found, key=lambda item: -item["score"]):
        rows[item["image_id"], item["category_id"]].append(item["overlaps"])

    def overlaps(image: int, label: int) -> Any:
        own, columns = rows[image, label], places[image, label]
        return np.take(own, columns, 1) if own and columns else []

    return overlaps
