"""Runs a model over a data set, and hands its detections and the targets to coco.py."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_roi_ops._boxes.formats import is_relative, to_xyxy, whole_image
from tf_roi_ops._boxes.options import AXIS_ALIGNED_FORMATS, AxisAlignedFormat
from tf_roi_ops._core.arguments import Arguments
from tf_roi_ops._evaluation import coco

_ALIASES = {"classes": "labels", "scores": "confidence"}  # Keras's own names.
_LOGGED = ("AP", "AP50", "AP75")


class COCOEvaluation(keras.callbacks.Callback):
    """Adds COCO's average precision to the logs at the end of each epoch.

    The keys are `val_AP`, `val_AP50` and `val_AP75`, and with masks also `val_mask_AP` and so on.
    List it before the callbacks that watch them, and give those `mode="max"`. The figures are those
    of pycocotools. It needs the `coco` extra.

    The model gives a dict or a `Detections` with `boxes` `[B, K, 4]`, `scores` or `confidence`,
    `classes` or `labels`, and perhaps `masks` `[B, K, H, W]`. The targets are a dict with `boxes`,
    `classes` or `labels`, and perhaps `masks`, `iscrowd` and `area`. Both may be ragged, or padded
    with a class of -1. Masks are scored if both have them, and a value above 0.5 is true.

    Args:
        data: Batches of `(inputs, targets)` that can be read once in each epoch: a
            `tf.data.Dataset`, a `keras.utils.PyDataset` or a list.
        box_format: That of all boxes. For a relative one, `inputs` must hold the images.
        prefix: What the keys in the logs start with.

    Raises:
        ImportError: If the extra is not installed.
        TypeError: If `data` is an iterator, which a second epoch would find empty.
        ValueError: If `box_format` is unknown or rotated.

    References:
        Lin et al., "Microsoft COCO: Common Objects in Context", 2014.
        https://arxiv.org/abs/1405.0312

    Examples:
        >>> targets = {"boxes": [[[0, 0, 9, 9]]], "classes": [[3]]}
        >>> evaluation = COCOEvaluation([("an image", targets)])
        >>> round(evaluation.evaluate(lambda _: targets | {"scores": [[0.8]]})["AP50"], 6)
        1.0
    """

    def __init__(
        self, data: Iterable[Any], *, box_format: AxisAlignedFormat = "xyxy", prefix: str = "val_"
    ) -> None:
        super().__init__()
        self._check = check = Arguments("COCOEvaluation")
        if isinstance(data, Iterator):
            rule = "be readable more than once, as a list or a tf.data.Dataset is"
            raise check.error(TypeError, "data", rule, f"a {type(data).__name__}")
        self.data, self.prefix = data, check.text("prefix", prefix)
        self.box_format = check.choice("box_format", box_format, AXIS_ALIGNED_FORMATS)
        coco.evaluator()  # A missing extra should show now, and not after the first epoch.

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        for name, value in self.evaluate(self.model).items():
            if logs is not None and name.removeprefix("mask_") in _LOGGED:
                logs[self.prefix + name] = value

    def evaluate(self, model: keras.Model | Callable[[Any], Any]) -> dict[str, float]:
        """Computes all figures, without `fit`.

        Args:
            model: A Keras model, or any function from inputs to detections.

        Returns:
            `AP`, `AP50`, `AP75`, `APs`, `APm`, `APl`, `AR1`, `AR10`, `AR100`, `ARs`, `ARm` and
            `ARl`; and for each class of the targets, such as 3, `AP/3` and `AP50/3`. With masks,
            each is also there after `mask_`. A figure for which there are no targets is -1.

        Raises:
            ValueError: If a key is missing, the shapes do not agree, or `data` is empty.
        """
        predict = model.predict_on_batch if isinstance(model, keras.Model) else model
        images: list[dict[str, int]] = []
        targets, found, has_masks = [], [], True
        for inputs, given, *_ in self._batches():
            true = self._objects("the targets", given, inputs, ["iscrowd", "area"])
            guessed = self._objects("the model's result", predict(inputs), inputs, ["scores"])
            if len(true) != len(guessed):
                rule = f"have a row for each of {len(true)} images"
                raise self._check.error(ValueError, "the model's result", rule, len(guessed))
            for own, guesses in zip(true, guessed, strict=True):
                has_masks &= "masks" in own and "masks" in guesses
                image = {"id": len(images)} | (
                    self._size_of_masks(own, guesses) if has_masks else {}
                )
                images.append(image)
                targets += coco.annotations(image["id"], own)
                found += coco.annotations(image["id"], guesses)
        if not images:
            raise self._check.error(ValueError, "data", "hold at least one image", "none")
        result = coco.figures(images, targets, found, "bbox")
        of_masks = coco.figures(images, targets, found, "segm") if has_masks else {}
        return result | {f"mask_{name}": value for name, value in of_masks.items()}

    def _batches(self) -> Iterator[Sequence[Any]]:
        data: Any = self.data
        is_indexed = isinstance(data, keras.utils.PyDataset)
        for batch in (data[k] for k in range(data.num_batches)) if is_indexed else data:
            if not isinstance(batch, tuple | list) or len(batch) < 2:
                got = f"a {type(batch).__name__}"
                raise self._check.error(ValueError, "data", "yield (inputs, targets)", got)
            yield batch

    def _objects(
        self, source: str, batch: Any, inputs: Any, keys: list[str]
    ) -> list[dict[str, np.ndarray]]:
        """For each image, the columns of the objects that are not padding, with boxes as `xyxy`."""
        batch = batch._asdict() if hasattr(batch, "_asdict") else batch
        if not isinstance(batch, Mapping):
            raise self._check.error(ValueError, source, "be a dict", f"a {type(batch).__name__}")
        columns = {}
        for key in ("boxes", "classes", "masks", *keys):
            names = [key, *([_ALIASES[key]] if key in _ALIASES else [])]
            if present := [name for name in names if name in batch]:
                columns[key] = _rows_of(batch[present[0]])
            elif key in ("boxes", "classes", "scores"):
                rule = f"have the key {' or '.join(map(repr, names))}"
                raise self._check.error(ValueError, source, rule, list(batch))
        counts = {key: [row.shape[:1] for row in rows] for key, rows in columns.items()}
        for key, rows in columns.items():
            rank = {"boxes": 2, "masks": 3}.get(key, 1)
            fits = all(
                not row.size or (row.ndim == rank and (rank != 2 or row.shape[1] == 4))
                for row in rows
            )
            if not fits or counts[key] != counts["boxes"]:
                shape = {2: "[B, K, 4]", 3: "[B, K, H, W]"}.get(rank, "[B, K]")
                rule = f"have shape {shape}, with one entry for each box"
                raise self._check.error(
                    ValueError,
                    f"{key} of {source}",
                    rule,
                    f"rows of {[row.shape for row in rows[:2]]}",
                )

        columns["boxes"] = self._in_pixels(columns["boxes"], inputs)
        objects = []
        for rows in zip(*columns.values(), strict=True):
            own = dict(zip(columns, rows, strict=True))
            is_object = (own["classes"] >= 0) & ~np.isnan(own.get("scores", 0))
            objects.append({key: row[is_object] for key, row in own.items()})
        return objects

    def _in_pixels(self, rows: list[np.ndarray], inputs: Any) -> list[np.ndarray]:
        boxes = np.concatenate([np.zeros((0, 4)), *(row.reshape(-1, 4) for row in rows)])
        if self.box_format != "xyxy":
            boxes = to_xyxy(self._check, "boxes", tf.constant(boxes), self.box_format).numpy()
        if is_relative(self.box_format):
            shapes = [x.shape for x in tf.nest.flatten(inputs) if len(getattr(x, "shape", ())) == 4]
            if not shapes:
                rule = "hold images, whose size relative boxes need"
                raise self._check.error(ValueError, "inputs", rule, "no tensor of rank 4")
            first = 2 if keras.config.image_data_format() == "channels_first" else 1
            boxes = boxes * whole_image(shapes[0][first : first + 2], tf.float64).numpy()
        boxes[~np.isfinite(boxes).all(1)] = 0  # A diverged box finds nothing.
        return np.split(boxes, np.cumsum([len(row) for row in rows]))[:-1]

    def _size_of_masks(self, *objects: dict[str, np.ndarray]) -> dict[str, int]:
        sizes = sorted({own["masks"].shape[1:] for own in objects if len(own["masks"])})
        if len(sizes) > 1:
            rule = "have one size in the targets and the model's result. Use paste_masks"
            raise self._check.error(ValueError, "masks", rule, sizes)
        return dict(zip(("height", "width"), sizes[0] if sizes else (0, 0), strict=True))


def _rows_of(values: Any) -> list[np.ndarray]:
    """An array for each image of a batch, which may be ragged or a list."""
    if isinstance(values, tf.RaggedTensor):
        inner = values.values
        flat = np.asarray(inner.to_tensor() if isinstance(inner, tf.RaggedTensor) else inner)
        return np.split(flat, values.row_splits[1:].numpy())[:-1]
    return [np.asarray(row) for row in (values.numpy() if tf.is_tensor(values) else values)]
