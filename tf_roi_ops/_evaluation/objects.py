"""Turns a batch of targets or detections, in any of its forms, into arrays for each image."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from tf_roi_ops._boxes.formats import is_relative, numbers_in, to_xyxy
from tf_roi_ops._core.arguments import Arguments
from tf_roi_ops._ops.nms.api import Detections

# One image's objects, without padding. Its `boxes` are `xyxy` in pixels, or rotated.
Objects: TypeAlias = dict[str, np.ndarray]

_OTHER_NAMES = {"classes": ["labels"], "scores": ["confidence", "confidences"]}  # As in Keras.
_REQUIRED = ("boxes", "classes", "scores")


class ObjectReader:
    def __init__(self, check: Arguments, box_format: str) -> None:
        self._check, self._box_format, self._numbers = check, box_format, numbers_in(box_format)

    def targets(self, batch: Any, inputs: Any) -> list[Objects]:
        images = self._read("the targets", batch, inputs, ["iscrowd", "area"])
        return [rows_of(own, (own["classes"] >= 0) & (sides_of(own) > 0).all(1)) for own in images]

    def detections(self, batch: Any, inputs: Any, count: int) -> list[Objects]:
        """`count` is the number of images that the targets have."""
        source = "the model's result"
        images = self._read(source, batch, inputs, ["scores"])
        if len(images) != count:
            rule = f"have a row for each of {count} images"
            raise self._check.error(ValueError, source, rule, len(images))
        return [rows_of(own, (own["classes"] >= 0) & ~np.isnan(own["scores"])) for own in images]

    def _read(self, source: str, batch: Any, inputs: Any, keys: list[str]) -> list[Objects]:
        batch, columns = self._as_dict(source, batch), {}
        for key in ("boxes", "classes", "masks", *keys):
            names = [key, *_OTHER_NAMES.get(key, [])]
            if present := [name for name in names if batch.get(name) is not None]:
                columns[key] = _of_each_image(batch[present[0]])
                self._check_shapes(f"{key} of {source}", key, columns[key], columns["boxes"])
            elif key in _REQUIRED:
                rule = f"have the key {' or '.join(map(repr, names))}"
                raise self._check.error(ValueError, source, rule, list(batch))
        columns["boxes"] = self._in_pixels(columns["boxes"], inputs)
        return [dict(zip(columns, own, strict=True)) for own in zip(*columns.values(), strict=True)]

    def _as_dict(self, source: str, batch: Any) -> Mapping[str, Any]:
        if isinstance(batch, list | tuple) and [_rank(x) for x in batch] == [3, 2, 2, 2, 1]:
            batch = batch if hasattr(batch, "_asdict") else Detections(*batch)  # After a reload.
        batch = batch._asdict() if hasattr(batch, "_asdict") else batch
        if not isinstance(batch, Mapping):
            raise self._check.error(ValueError, source, "be a dict", f"a {type(batch).__name__}")
        if "boxes" not in batch and "bounding_boxes" in batch:
            return self._as_dict(source, batch["bounding_boxes"])
        return batch

    def _check_shapes(
        self, name: str, key: str, rows: list[np.ndarray], boxes: list[np.ndarray]
    ) -> None:
        axes = {"boxes": ["K", str(self._numbers)], "masks": ["K", "H", "W"]}.get(key, ["K"])

        def fits(row: np.ndarray, own_boxes: np.ndarray) -> bool:
            has_axes = row.ndim == len(axes) and (key != "boxes" or row.shape[1] == self._numbers)
            return row.shape[:1] == own_boxes.shape[:1] and (has_axes or row.shape[:1] == (0,))

        if len(rows) != len(boxes) or not all(map(fits, rows, boxes)):
            rule = f"have shape [B, {', '.join(axes)}], with one entry for each box"
            got = f"{len(rows)} rows of {[row.shape for row in rows[:2]]}"
            raise self._check.error(ValueError, name, rule, got)
        if kinds := {row.dtype.name for row in rows if row.dtype.kind in "OSU"}:
            raise self._check.error(TypeError, name, "hold numbers", min(kinds))

    def _in_pixels(self, rows: list[np.ndarray], inputs: Any) -> list[np.ndarray]:
        counts, numbers = [len(row) for row in rows], self._numbers
        boxes = np.concatenate([np.zeros((0, numbers)), *(x.reshape(-1, numbers) for x in rows)])
        if numbers == 4 and self._box_format != "xyxy":
            boxes = to_xyxy(self._check, "boxes", tf.constant(boxes), self._box_format).numpy()
        if is_relative(self._box_format):
            sizes = np.broadcast_to(self._image_sizes(inputs), (len(rows), 2))
            boxes = boxes * np.repeat(sizes[:, [1, 0, 1, 0]], counts, 0)
        boxes[~np.isfinite(boxes).all(1)] = 0  # A diverged box finds nothing.
        return np.split(boxes, np.cumsum(counts))[:-1]

    def _image_sizes(self, inputs: Any) -> np.ndarray:
        """The height and the width of each image of a batch, or of all."""
        if isinstance(inputs, Mapping):
            inputs = next((inputs[name] for name in ("images", "image") if name in inputs), inputs)
        sizes = [_sizes_of(x) for x in tf.nest.flatten(inputs) if _rank(x) == 4]
        if not sizes:
            rule = "hold images, whose size relative boxes need"
            raise self._check.error(ValueError, "inputs", rule, "no tensor of rank 4")
        if any((own != sizes[0]).any() for own in sizes):
            rule = "have the key 'images', to say which of them relative boxes refer to"
            got = f"tensors of the sizes {[own[0].tolist() for own in sizes]}"
            raise self._check.error(ValueError, "inputs", rule, got)
        return sizes[0]


def sides_of(objects: Objects) -> np.ndarray:
    """`[K, 2]`, the width and the height of each box."""
    boxes = objects["boxes"]
    return boxes[:, 2:4] if boxes.shape[1] == 5 else boxes[:, 2:] - boxes[:, :2]


def rows_of(objects: Objects, chosen: np.ndarray) -> Objects:
    return {key: column[chosen] for key, column in objects.items()}


def _rank(value: Any) -> int:
    return len(getattr(value, "shape", ()))


def _sizes_of(images: Any) -> np.ndarray:
    first = 1 if keras.config.image_data_format() == "channels_first" else 0
    is_ragged = isinstance(images, tf.RaggedTensor)
    shapes = list(map(_bounding_shape, images)) if is_ragged else [images.shape[1:]]
    return np.array([tuple(shape)[first : first + 2] for shape in shapes]).reshape(-1, 2)


def _bounding_shape(image: Any) -> Sequence[int]:
    return image.bounding_shape().numpy() if isinstance(image, tf.RaggedTensor) else image.shape


def _of_each_image(values: Any) -> list[np.ndarray]:
    """An array for each image of a batch, which may be ragged or a list."""
    if isinstance(values, tf.RaggedTensor):
        inner = values.values
        flat = np.asarray(inner.to_tensor() if isinstance(inner, tf.RaggedTensor) else inner)
        return np.split(flat, values.row_splits[1:].numpy())[:-1]
    values = values if isinstance(values, list | tuple) else np.atleast_1d(values)
    return [np.asarray(row) for row in values]
