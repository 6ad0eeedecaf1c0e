from typing import Any

import tensorflow as tf

from tf_roi_ops import _box_ops
from tf_roi_ops._boxes.layer import BoxLayer
from tf_roi_ops._boxes.valid import mask_rows
from tf_roi_ops._core.arguments import options_from
from tf_roi_ops._core.keras_glue import mask_of, register, set_mask
from tf_roi_ops._core.layer import Shape, options_of, spec
from tf_roi_ops._core.public import TensorLike
from tf_roi_ops._options import BOX_FORMAT, MatchBoxesOptions


@register
class MatchBoxes(BoxLayer):
    """`tf_roi_ops.match_boxes` as a layer. Call it with `boxes, targets`.

    >>> MatchBoxes(keep_best=True)(tf.ones([9, 4]), tf.ones([2, 5, 4])).indices.shape
    TensorShape([2, 9])
    """

    def __init__(
        self,
        *,
        positive_threshold: float = MatchBoxesOptions.positive_threshold,
        negative_threshold: float | None = None,
        keep_best: bool = MatchBoxesOptions.keep_best,
        box_format: str = BOX_FORMAT,
        **kwargs: Any,
    ) -> None:
        if negative_threshold is None:
            negative_threshold = options_from(
                MatchBoxesOptions, {}, positive_threshold=positive_threshold
            ).negative_threshold
        super().__init__(options_of(locals()), **kwargs)
        self.compute_output_shape((None, self._numbers), (None, self._numbers))

    def call(
        self, boxes: TensorLike, targets: TensorLike, valid: TensorLike | None = None
    ) -> _box_ops.Matches:
        has_mask = mask_of(boxes) is not None or mask_of(targets) is not None
        if mask_of(targets) is not None:
            targets = mask_rows(self._valid(targets), targets, 0)
        valid = self._valid(boxes, valid)
        matches = _box_ops.match_boxes(
            self._boxes(boxes), self._boxes(targets), valid=valid, **self._options()
        )
        if has_mask:  # It tells `Take` that the background's -1 is no padding.
            for result in matches:
                set_mask(
                    result, tf.broadcast_to(True if valid is None else valid, tf.shape(result))
                )
        return matches

    def compute_output_shape(self, boxes_shape: Shape, targets_shape: Shape) -> Any:
        return self._output_shape(spec(boxes_shape), spec(targets_shape))
