"""The callback, which joins the reading of data, the model and COCO's figures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import keras

from tf_roi_ops._boxes.options import BOX_FORMATS, BoxFormat
from tf_roi_ops._core.arguments import Arguments, to_python
from tf_roi_ops._core.keras_internals import callbacks_beside
from tf_roi_ops._core.rules import number, or_none
from tf_roi_ops._evaluation import coco, other_callbacks
from tf_roi_ops._evaluation.batches import Batches, predictor_of
from tf_roi_ops._evaluation.objects import ObjectReader, Objects

_CHECK = Arguments("COCOEvaluation")
_LOGGED = ("AP", "AP50", "AP75", "mask_AP", "mask_AP50", "mask_AP75")
_count_or_none = or_none(number(1, 2**31 - 1, whole=True))


class COCOEvaluation(keras.callbacks.Callback):
    """Adds COCO's average precision to the logs at the end of each epoch.

    The keys are `val_AP`, `val_AP50` and `val_AP75`, and with masks also `val_mask_AP` and so on.
    Give the callbacks that watch them `mode="max"`. The figures are those of pycocotools. Before
    training starts, it checks all targets, and the model's result for one batch. It needs the
    `coco` extra.

    The model gives a dict or a `Detections` with `boxes` `[B, K, 4]`, `scores` or `confidence`,
    `classes` or `labels`, and perhaps `masks` `[B, K, H, W]`. The targets are a dict with `boxes`,
    `classes` or `labels`, and perhaps `masks`, `iscrowd` and `area`. Both may be ragged, or padded
    with a class of -1. A target with no area is padding too. Masks are scored if both have them,
    and a value above 0.5 is true.

    `APs`, `APm` and `APl` split objects at 32x32 and 96x96 pixels. A target's size is its `area`
    if it has one, and a false detection's is that of its box as given. So for pycocotools' figures
    on resized images, give both kinds of box in the original pixels, with the help of `predict`.

    Args:
        data: Batches that can be read once in each epoch: a `tf.data.Dataset`, a
            `keras.utils.PyDataset` or a list. Each is `(inputs, targets)`, or a dict with `images`
            and `bounding_boxes`.
        box_format: That of all boxes, which may be rotated. For a relative one, `inputs` must hold
            the images, under the key `images` if it holds maps of other sizes too.
        prefix: What the keys in the logs start with.
        predict: A function from a batch of inputs to detections, in place of the model's own.
        steps: How many batches to read. By default it reads all.
        max_detections: How many detections of a class count in an image. By default it is COCO's
            100, unless some image has more targets of one class, and then all count.
        class_names: The name of each class, as a list or a dict, for the keys of its figures.

    Raises:
        ImportError: If the extra is not installed.
        TypeError: If `data` is an iterator, which a second epoch would find empty.
        ValueError: If an option is out of range, or `data` repeats and `steps` is not given.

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
        self,
        data: Iterable[Any],
        *,
        box_format: BoxFormat = "xyxy",
        prefix: str = "val_",
        predict: Callable[[Any], Any] | None = None,
        steps: int | None = None,
        max_detections: int | None = None,
        class_names: Sequence[str] | Mapping[int, str] | None = None,
    ) -> None:
        super().__init__()
        self.box_format = _CHECK.choice("box_format", box_format, BOX_FORMATS)
        self.prefix = _CHECK.text("prefix", prefix)
        if predict is not None and not callable(predict):
            raise _CHECK.error(TypeError, "predict", "be a function", repr(predict))
        self.max_detections = _count_or_none(_CHECK, "max_detections", to_python(max_detections))
        self._batches = Batches(_CHECK, data, _count_or_none(_CHECK, "steps", to_python(steps)))
        self._reader = ObjectReader(_CHECK, self.box_format)
        self._names = None if class_names is None else _names_by_class(class_names)
        self._predict = predict
        self._predict_in_fit: Callable[[Any], Any] | None = None  # Traced once for all epochs.
        coco.evaluator()  # A missing extra should show now, and not after the first epoch.

    @property
    def _keys(self) -> list[str]:
        return [self.prefix + name for name in _LOGGED]

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        other_callbacks.move_readers_behind(self, callbacks_beside(self), self._keys)
        self._predict_in_fit, images = self._predictor(None), 0
        for inputs, given in self._batches:
            targets = self._targets(given, inputs)
            if not images:
                found = self._reader.detections(self._predict_in_fit(inputs), inputs, len(targets))
                for pair in zip(targets, found, strict=True):
                    _size_of_masks(*pair)
            images += len(targets)
        _require_images(images)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        figures, logs = self.evaluate(self._predict_in_fit), {} if logs is None else logs
        logs.update({self.prefix + name: figures[name] for name in _LOGGED if name in figures})
        callbacks = callbacks_beside(self)
        evaluations = [x for x in callbacks if isinstance(x, COCOEvaluation)]
        if evaluations[-1] is self:
            ours = [key for evaluation in evaluations for key in evaluation._keys]
            other_callbacks.reserve_columns(callbacks, logs, ours)

    def evaluate(self, model: keras.Model | Callable[[Any], Any] | None = None) -> dict[str, float]:
        """Computes all figures, without `fit`.

        Args:
            model: A Keras model, or any function from inputs to detections. By default it is
                `predict`, or else the model that this callback last watched.

        Returns:
            `AP`, `AP50`, `AP75`, `APs`, `APm`, `APl`, `AR1`, `AR10`, `AR100`, `ARs`, `ARm` and
            `ARl`. `AR100` has as many detections as `max_detections` allows. A class of the
            targets, such as 3, has `AP/3` and `AP50/3`. It also has `threshold/3`, the
            `score_threshold` of its best F1 at an IoU of 0.5, and there `F1/3`, `precision/3` and
            `recall/3`. With masks, each is also there after `mask_`. A figure for which there are
            no targets is -1.

        Raises:
            ValueError: If a key is missing, the shapes do not agree, or `data` is empty.
        """
        predict, scenes = self._predictor(model), coco.Scenes(self.box_format)
        for inputs, given in self._batches:
            targets = self._targets(given, inputs)
            found = self._reader.detections(predict(inputs), inputs, len(targets))
            for pair in zip(targets, found, strict=True):
                scenes.add(*pair, _size_of_masks(*pair))
        _require_images(len(scenes.sizes))
        result = scenes.figures("bbox", self.max_detections, self._name_of)
        if all(scenes.sizes):
            of_masks = scenes.figures("segm", self.max_detections, self._name_of)
            result |= {f"mask_{name}": value for name, value in of_masks.items()}
        return result

    def _predictor(self, given: Any) -> Callable[[Any], Any]:
        model = next((x for x in (given, self._predict, self.model) if x is not None), None)
        if not callable(model):
            raise _CHECK.error(TypeError, "model", "be a model or a function", repr(model))
        return predictor_of(model) if isinstance(model, keras.Model) else model

    def _targets(self, given: Any, inputs: Any) -> list[Objects]:
        targets = self._reader.targets(given, inputs)
        for label in {int(k) for own in targets for k in own["classes"]}:
            self._name_of(label)
        return targets

    def _name_of(self, label: int) -> str:
        if self._names is not None and label not in self._names:
            raise _CHECK.error(ValueError, "class_names", "name every class", f"none for {label}")
        return str(label) if self._names is None else self._names[label]


def _names_by_class(names: Any) -> dict[int, str]:
    names = to_python(names)
    if not isinstance(names, tuple | Mapping):
        raise _CHECK.error(TypeError, "class_names", "be a list or a dict", repr(names))
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
    by_class = {label: _CHECK.text("class_names", name) for label, name in pairs}
    if len(set(by_class.values())) < len(by_class):
        raise _CHECK.error(ValueError, "class_names", "all differ", list(by_class.values()))
    return by_class


def _size_of_masks(*objects: Objects) -> dict[str, int]:
    """The height and the width of an image's masks. It is empty unless both sides have masks."""
    if not all("masks" in own for own in objects):
        return {}
    sizes = sorted({own["masks"].shape[1:] for own in objects if len(own["masks"])})
    if len(sizes) > 1:
        rule = "have one size in the targets and the model's result. Use paste_masks"
        raise _CHECK.error(ValueError, "masks", rule, sizes)
    return dict(zip(("height", "width"), sizes[0] if sizes else (0, 0), strict=True))


def _require_images(count: int) -> None:
    if not count:
        raise _CHECK.error(ValueError, "data", "hold at least one image", "none")
