"""What a kept box does to the score of another, as in cc/kernels/nms/decay.h."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_roi_ops._core.arithmetic import constant, fusion_barrier

LN2_HIGH, LN2_LOW = 0.693145751953125, 1.4286068203094173e-6


def eliminate(which: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    """Sets scores to -inf.

    The constant is made anew for each call, as tf2onnx must find it in the loop's body: see
    `select`.
    """
    return tf.where(which, constant(-math.inf, scores.dtype), scores)


def exp_of_negative(x: tf.Tensor) -> tf.Tensor:
    """`exp(x)` for x <= 0, as `2^k * exp(r)` with a whole k and Taylor's series for the small r.

    It has the same last bit in every runtime, which `tf.exp` has not.
    """
    terms, least = (13, -707) if x.dtype == tf.float64 else (7, -86)
    bounded = tf.maximum(x, least)
    k = tf.round(bounded * constant(math.log2(math.e), x.dtype))
    r = fusion_barrier(bounded - fusion_barrier(k * LN2_HIGH)) - fusion_barrier(
        k * constant(LN2_LOW, x.dtype)
    )
    series, *rest = (constant(1 / math.factorial(n), x.dtype) for n in range(terms, -1, -1))
    for coefficient in rest:
        series = fusion_barrier(series * r) + coefficient
    powers = np.ldexp(1.0, -np.arange(round(-least / math.log(2)) + 1))
    power = tf.gather(tf.constant(powers, x.dtype), tf.cast(-k, tf.int32))
    return fusion_barrier(series * power) * tf.cast(x > least, x.dtype)


class Decay(NamedTuple):
    """The rule of hard, linear or Gaussian NMS, with its thresholds."""

    method: str
    sigma: float
    iou_threshold: tf.Tensor
    least_score: tf.Tensor

    def passing(self, scores: tf.Tensor) -> tf.Tensor:
        """Sets the scores that are not above the threshold to -inf."""
        return tf.where(scores > self.least_score, scores, constant(-math.inf, scores.dtype))

    def lower(self, scores: tf.Tensor, iou: tf.Tensor, rivals: tf.Tensor | None) -> tf.Tensor:
        """The `[B, n]` scores after a box is kept, from their IoU with it.

        `rivals` are the candidates of the kept box's class, by default all.
        """
        if self.method == "hard":
            drops = iou > self.iou_threshold
            return eliminate(drops if rivals is None else drops & rivals, scores)
        if rivals is not None:
            iou *= tf.cast(rivals, iou.dtype)
        if self.method == "linear":
            factor = 1 - iou * tf.cast(iou > self.iou_threshold, iou.dtype)
        else:
            factor = exp_of_negative(
                fusion_barrier(iou * iou) * constant(-1 / self.sigma, iou.dtype)
            )
        # A product would raise a negative score, such as a logit, so that is divided.
        factor = fusion_barrier(factor)
        product, quotient = scores * factor, scores / factor
        of_positive = eliminate(~(product > 0), product)
        of_others = eliminate(~((scores <= 0) & (factor > 0)), quotient)
        return self.passing(tf.maximum(of_positive, of_others))
