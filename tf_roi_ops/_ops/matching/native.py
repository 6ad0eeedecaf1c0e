"""Calls the compiled `match_boxes`."""

import tensorflow as tf

from tf_roi_ops._core import raw_ops
from tf_roi_ops._ops.matching.options import MatchBoxesOptions


def match_boxes(
    boxes: tf.Tensor, targets: tf.Tensor, options: MatchBoxesOptions
) -> tuple[tf.Tensor, tf.Tensor]:
    return raw_ops.call("MatchBoxes", boxes, targets, **options.attributes())


raw_ops.no_gradient("MatchBoxes")
