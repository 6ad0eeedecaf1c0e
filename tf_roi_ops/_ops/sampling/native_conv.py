"""Deformable convolution from the compiled im2col op, in pieces that bound its memory."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import tensorflow as tf

from tf_roi_ops._core import context, raw_ops
from tf_roi_ops._core.gradients import capture, is_wanted, with_gradient
from tf_roi_ops._core.raw_ops import Gradients
from tf_roi_ops._core.tf_internals import pack_tangents
from tf_roi_ops._ops.sampling.filters import Filters
from tf_roi_ops._ops.sampling.native import sum_at_points
from tf_roi_ops._ops.sampling.options import DeformColumnsOptions

BLOCK_ELEMENTS = 6 << 20
_BLOCK_CHANNELS = 64  # Each block places all points again, which a thinner one would not repay.
_MOST_RUNS = 8  # Each run of images adds nodes to a graph.


def deform_conv2d(
    features: tf.Tensor,
    offsets: tf.Tensor,
    mask: tf.Tensor | None,
    filters: Filters,
    options: DeformColumnsOptions,
) -> tf.Tensor:
    """Multiplies the im2col matrix by the kernel, and samples that matrix again for the gradient.

    The matrix is `kh * kw` times as large as the features, and a tape would keep one for each
    layer. To sample it takes a tenth of the time of one of the three products.
    """
    inputs = [features, offsets, raw_ops.optional(mask, offsets.dtype), filters.kernel]
    # Eager forward mode would differentiate `gradient` in a state where no tape records anything.
    if pack_tangents(inputs)[1]:
        return filters.apply(sum_at_points([features], offsets, mask, options))
    wanted = [is_wanted(x) for x in inputs]
    count = _block_count(offsets, filters, options)

    def call(role: str, features: tf.Tensor, *others: tf.Tensor) -> Any:
        return raw_ops.call(options.op + role, [features], *others, **options.attributes())

    def of_block(upstream: tf.Tensor, kernel: tf.Tensor, *sampled: tf.Tensor) -> Gradients:
        part = Filters(kernel, capture(filters.groups))
        by_kernel = part.kernel_gradient(call("", *sampled), upstream) if wanted[3] else None
        by_columns = part.columns_gradient(upstream) if any(wanted[:3]) else None
        by_features = call("Grad", *sampled, by_columns) if wanted[0] else [None]
        by_points = call("PointGrad", *sampled, by_columns) if any(wanted[1:3]) else [None, None]
        return [*by_features, *by_points, by_kernel]

    def gradient(upstream: tf.Tensor) -> Gradients:
        # The dependency keeps a graph's optimiser from merging this with the forward pass.
        with tf.control_dependencies([upstream]):
            features, *points, kernel = map(tf.identity, inputs)
        if count == 1:
            return of_block(upstream, kernel, features, *points)
        blocks = zip(tf.split(kernel, count, 2), tf.split(features, count, 3), strict=True)
        parts = zip(*(of_block(upstream, *block, *points) for block in blocks), strict=True)
        joins = partial(tf.concat, axis=3), tf.add_n, tf.add_n, partial(tf.concat, axis=2)
        return [None if x[0] is None else join(x) for join, x in zip(joins, parts, strict=True)]

    features, offsets, mask, kernel = map(tf.stop_gradient, inputs)
    apply = Filters(kernel, filters.groups).apply
    products: list[tf.Tensor] = []
    for run in _split_batch(features, offsets, mask, options):
        with tf.control_dependencies(products[-1:]):  # Or a graph would hold all matrices at once.
            products.append(apply(call("", *run)))
    product = tf.concat(products, 0) if len(products) > 1 else products[0]
    return with_gradient(product, inputs, gradient)


def _split_batch(
    features: tf.Tensor, offsets: tf.Tensor, mask: tf.Tensor, options: DeformColumnsOptions
) -> list[list[tf.Tensor]]:
    """Cuts the inputs into runs of images, if their im2col matrix is known to be large."""
    whole = [features, offsets, mask]
    shapes = [x.shape for x in (whole if options.modulated else whole[:2])]
    if context.target().is_exported or not all(
        s.rank == 4 and s.is_fully_defined() for s in shapes
    ):
        return [whole]
    images, channels = features.shape[0], features.shape[3]
    elements = offsets.shape[:3].num_elements() * math.prod(options.kernel_size) * channels
    count = min(math.ceil(elements / BLOCK_ELEMENTS), images, _MOST_RUNS)
    # Batches of different sizes go to the op whole, for it to refuse.
    if count < 2 or any(s[0] != images for s in shapes):
        return [whole]
    edges = [images * k // count for k in range(count + 1)]
    return [[x[begin:end] for x in whole] for begin, end in pairwise(edges)]


def _block_count(offsets: tf.Tensor, filters: Filters, options: DeformColumnsOptions) -> int:
    """Into how many blocks of channels to cut the gradient, which needs two im2col matrices.

    It is one, unless the matrix is known to be large and all its channels share their offsets.
    """
    taps, channels = math.prod(options.kernel_size), filters.kernel.shape[2]
    if filters.is_grouped or offsets.shape.rank != 4 or offsets.shape[3] != 2 * taps:
        return 1
    count, elements = 1, (offsets.shape[:3].num_elements() or 0) * taps * channels
    while elements > count * BLOCK_ELEMENTS and channels % (2 * count * _BLOCK_CHANNELS) == 0:
        count *= 2
    return count
