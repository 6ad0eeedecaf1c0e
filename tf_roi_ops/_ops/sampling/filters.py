"""The matrix products of a convolution by im2col, which both back ends leave to TensorFlow."""

from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._core.arguments import lengths
from tf_roi_ops._core.context import UNQUANTISED


class Filters(NamedTuple):
    """A kernel, to multiply by `columns`, the im2col matrix `[N, Ho, Wo, kh * kw, C]`.

    With one group, each product is of two plain matrices. With more, the groups are a batch axis.
    """

    kernel: tf.Tensor  # [kh, kw, C / groups, filters]
    groups: int | tf.Tensor

    def apply(self, columns: tf.Tensor) -> tf.Tensor:
        """The convolution, `[N, Ho, Wo, filters]`."""
        with tf.name_scope(UNQUANTISED):
            product = tf.matmul(self._column_matrices(columns), self._kernel_matrices())
            shape = [*lengths(columns, 5)[:3], self.kernel.shape[3]]
            return tf.reshape(self._swap_leading_axes(product), shape)

    def kernel_gradient(self, columns: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
        matrices = self._column_matrices(columns), self._result_matrices(upstream)
        product = tf.matmul(*matrices, transpose_a=True)
        return tf.reshape(self._swap_leading_axes(product), self.kernel.shape)

    def columns_gradient(self, upstream: tf.Tensor) -> tf.Tensor:
        matrices = self._result_matrices(upstream), self._kernel_matrices()
        product = tf.matmul(*matrices, transpose_b=True)
        (images, height, width, _), (taps, depth) = lengths(upstream, 4), self._taps_and_depth
        if self.is_grouped:
            product = tf.reshape(product, [self.groups, images * height * width, taps, depth])
            product = tf.transpose(product, [1, 2, 0, 3])
        return tf.reshape(product, [images, height, width, taps, self.groups * depth])

    @property
    def is_grouped(self) -> bool:
        return not (isinstance(self.groups, int) and self.groups == 1)

    @property
    def _taps_and_depth(self) -> tuple[int, int]:
        down, across, depth, _ = self.kernel.shape
        return down * across, depth

    def _column_matrices(self, columns: tf.Tensor) -> tf.Tensor:
        (images, height, width, *_), (taps, depth) = lengths(columns, 5), self._taps_and_depth
        pixels = images * height * width
        if not self.is_grouped:
            return tf.reshape(columns, [pixels, taps * depth])
        columns = tf.transpose(
            tf.reshape(columns, [pixels, taps, self.groups, depth]), [2, 0, 1, 3]
        )
        return tf.reshape(columns, [self.groups, pixels, taps * depth])

    def _kernel_matrices(self) -> tf.Tensor:
        taps, depth = self._taps_and_depth
        return self._split_filters(self.kernel, taps * depth)

    def _result_matrices(self, result: tf.Tensor) -> tf.Tensor:
        images, height, width, _ = lengths(result, 4)
        return self._split_filters(result, images * height * width)

    def _split_filters(self, tensor: tf.Tensor, rows: int | tf.Tensor) -> tf.Tensor:
        """Turns `rows` rows of all filters into a matrix for each group."""
        filters = self.kernel.shape[3]
        shape = [self.groups, filters // self.groups] if self.is_grouped else [filters]
        return self._swap_leading_axes(tf.reshape(tensor, [rows, *shape]))

    def _swap_leading_axes(self, matrices: tf.Tensor) -> tf.Tensor:
        return tf.transpose(matrices, [1, 0, 2]) if self.is_grouped else matrices
