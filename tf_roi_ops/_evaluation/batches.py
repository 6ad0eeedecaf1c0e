"""Reads a user's data set as pairs of inputs and targets, and runs a model on the inputs."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_roi_ops._core.checks import Checks
from tf_roi_ops._core.tf_internals import is_endless


class Batches:
    """Yields `(inputs, targets)`, as often as it is asked."""

    def __init__(self, check: Checks, data: Iterable[Any], steps: int | None) -> None:
        self._check, self._data, self._steps = check, data, steps
        if isinstance(data, Iterator) or not (isinstance(data, Iterable) or self._is_indexed):
            rule = "be readable more than once, as a list or a tf.data.Dataset is"
            raise check.error(TypeError, "data", rule, f"a {type(data).__name__}")
        repeats = isinstance(data, tf.data.Dataset) and is_endless(data)
        if steps is None and (repeats or (self._is_indexed and self._count is None)):
            raise check.error(ValueError, "data", "end, unless steps is given", "one that repeats")

    @property
    def _is_indexed(self) -> bool:
        return isinstance(self._data, keras.utils.PyDataset)

    @property
    def _count(self) -> int | None:
        return getattr(self._data, "num_batches", None)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        data: Any = self._data
        if self._is_indexed:
            numbers = itertools.count() if self._count is None else range(self._count)
            data = map(data.__getitem__, numbers)
        for batch in itertools.islice(data, self._steps):
            if isinstance(batch, Mapping) and batch.keys() >= {"images", "bounding_boxes"}:
                yield batch["images"], batch["bounding_boxes"]
            elif isinstance(batch, tuple | list) and len(batch) >= 2:
                yield batch[0], batch[1]
            else:
                rule = "yield (inputs, targets), or dicts with 'images' and 'bounding_boxes'"
                keys = f" with the keys {list(batch)}" if isinstance(batch, Mapping) else ""
                raise self._check.error(ValueError, "data", rule, f"a {type(batch).__name__}{keys}")


def predictor_of(model: keras.Model) -> Callable[[Any], Any]:
    """A function that gives what `model.predict` does, for one batch.

    `predict` itself takes tens of milliseconds to start. `predict_on_batch` gives each replica the
    whole batch, and hands `predict_step` a tuple where `predict` does not.
    """
    if type(model).predict is not keras.Model.predict:  # It may preprocess, as keras-hub's does.
        return partial(model.predict, verbose=0)
    if keras.config.backend() != "tensorflow":
        return lambda inputs: model.predict_on_batch(keras.tree.map_structure(np.asarray, inputs))

    def step(inputs: Any) -> Any:
        return model.predict_step((inputs,) if isinstance(inputs, tuple | list) else inputs)

    if model.run_eagerly:
        return step
    return tf.function(step, autograph=False, reduce_retracing=True, jit_compile=model.jit_compile)
