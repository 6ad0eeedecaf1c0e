"""The calls that a back end answers, and which back end answers them."""

from collections.abc import Sequence
from typing import Literal, Protocol, TypeAlias

import tensorflow as tf

from tf_roi_ops import _native, _portable
from tf_roi_ops._core.backend import use_native
from tf_roi_ops._options import CropMasksOptions, PasteMasksOptions, RoiOptions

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
        options: RoiOptions,
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        """The values, and the argmax if the options ask for it."""

    def crop_masks(
        self, masks: tf.Tensor, boxes: tf.Tensor, indices: tf.Tensor, options: CropMasksOptions
    ) -> tf.Tensor: ...

    def paste_masks(
        self,
        masks: tf.Tensor,
        boxes: tf.Tensor,
        size: Sequence[int | tf.Tensor],
        options: PasteMasksOptions,
    ) -> tf.Tensor: ...


def current() -> Backend:
    return _native if use_native() else _portable
