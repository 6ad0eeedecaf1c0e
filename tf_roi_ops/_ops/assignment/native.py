"""Calls the compiled `linear_assignment`."""

import tensorflow as tf

from tf_roi_ops._core import raw_ops


def linear_assignment(costs: tf.Tensor, valid: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return raw_ops.call("LinearAssignment", costs, valid)


raw_ops.no_gradient("LinearAssignment")
