"""The calls that a back end answers, and which back end answers them."""

import functools
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

import tensorflow as tf

from tf_roi_ops import _build, _options, _portable
from tf_roi_ops._autograph import no_autograph
from tf_roi_ops._portable import context

# Where counts of boxes come from: the user, a ragged batch, [N, K, 4] boxes or [R, 4] boxes alone.
CountSource: TypeAlias = Literal["boxes_per_image", "rows", "equal_rows", "one_image"]
Pair: TypeAlias = tuple[tf.Tensor, tf.Tensor]


class Backend(Protocol):
    """Maps are `[N, H, W, C]`, boxes are `xyxy` floats, and batch indices and classes are int64.

    Types and options have been checked. A back end checks shapes, and gives its results gradients.
    """

    def indices_from_counts(
        self,
        function: str,
        features: tf.Tensor,
        boxes: tf.Tensor,
        counts: tf.Tensor,
        source: CountSource,
    ) -> tf.Tensor: ...

    def indices_from_column(self, function: str, boxes: tf.Tensor) -> tf.Tensor: ...

    def pool_regions(
        self,
        maps: Sequence[tf.Tensor],
        boxes: tf.Tensor,
        batch_indices: tf.Tensor,
        options: _options.Region,
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        """The values, and the argmax if the options ask for it."""

    def box_iou(
        self,
        boxes1: tf.Tensor,
        boxes2: tf.Tensor,
        row_starts: tf.Tensor | None,
        options: _options.BoxIou,
    ) -> tf.Tensor:
        """`row_starts` cuts `boxes1` into a list for each image of `boxes2`."""

    def match_boxes(
        self, boxes: tf.Tensor, targets: tf.Tensor, options: _options.MatchBoxes
    ) -> Pair: ...

    def nms(
        self,
        boxes: tf.Tensor,
        scores: tf.Tensor,
        classes: tf.Tensor | None,
        options: _options.Nms,
        thresholds: Pair | None,
    ) -> Pair:
        """`thresholds`, of IoU and of score, are float64 and take the place of the options'."""

    def multiclass_nms(
        self,
        boxes: tf.Tensor,
        scores: tf.Tensor,
        options: _options.MulticlassNms,
        thresholds: Pair | None,
    ) -> Sequence[tf.Tensor]:
        """Boxes and scores have one type."""

    def crop_masks(
        self, masks: tf.Tensor, boxes: tf.Tensor, indices: tf.Tensor, options: _options.CropMasks
    ) -> tf.Tensor: ...

    def paste_masks(
        self,
        masks: tf.Tensor,
        boxes: tf.Tensor,
        size: Sequence[int | tf.Tensor],
        options: _options.PasteMasks,
    ) -> tf.Tensor: ...

    def sum_at_points(
        self,
        maps: Sequence[tf.Tensor],
        points: tf.Tensor,
        weights: tf.Tensor | None,
        options: _options.AtPoints,
    ) -> tf.Tensor:
        """For a convolution, it gives the columns `[N, Ho, Wo, kh * kw, C]`."""

    def max_pool_with_mask(
        self, features: tf.Tensor, options: _options.MaxPoolWithMask
    ) -> Pair: ...

    def max_unpool(
        self, values: tf.Tensor, mask: tf.Tensor, size: Sequence[int | tf.Tensor]
    ) -> tf.Tensor: ...

    def move_channels(self, maps: tf.Tensor, to_front: bool) -> tf.Tensor: ...

    def reshape(self, tensor: tf.Tensor, shape: Sequence[int | tf.Tensor]) -> tf.Tensor:
        """Of values or of a mask."""


@no_autograph
def portable() -> AbstractContextManager[None]:
    """Within this context, in this thread, every function and layer is made of stock ops.

    Integer results are those of the compiled ops, and floats are close. It does not reach into a
    `tf.function` that was traced before.

    >>> import tf_roi_ops
    >>> with portable():
    ...     tf_roi_ops.box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1]]).numpy().tolist()
    [[0.5]]
    """
    return context.requesting(context.target())


def _load_native() -> Any:
    """At import, as a SavedModel that holds our ops must load with no other call."""
    package = Path(__file__).resolve().parent
    could_be_built = sys.platform == "linux" and (package.parent / "cc" / "build.mk").exists()
    if _TURNED_OFF or not ((package / _build.KERNELS).exists() or could_be_built):
        return None
    return importlib.import_module("tf_roi_ops._native")


_TURNED_OFF = os.environ.get("TF_ROI_OPS_NATIVE") == "0"
native = _load_native()


def current() -> Backend:
    if context.is_requested() or _TURNED_OFF:
        return _portable
    if native is None:
        _warn_once("it was installed without its compiled ops, which need Linux and g++.")
        return _portable
    if context.in_xla() and (obstacle := _obstacle_to_xla()):
        _warn_once(obstacle)
        return _portable
    return native


def _obstacle_to_xla() -> str | None:
    """XLA puts a whole function on one device, so no op of it can step aside to the CPU."""
    if tf.config.list_logical_devices("TPU"):
        return "its compiled ops cannot run on a TPU."
    problem = next(filter(None, native.gpus.problems().values()), None)
    if problem is None:
        return None
    with tf.init_scope():
        device = tf.DeviceSpec.from_string(tf.constant(0.0).device)
    return None if device.device_type == "CPU" else f"XLA cannot run its own on this GPU: {problem}"


@functools.cache
def _warn_once(cause: str) -> None:
    warnings.warn(f"tf_roi_ops is using stock ops, which are slower, because {cause}", stacklevel=2)
