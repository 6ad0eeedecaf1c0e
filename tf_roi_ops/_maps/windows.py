"""The arithmetic of a sliding window, as in cc/kernels/common/geometry/windows.h."""

from typing import NamedTuple

from tf_roi_ops._core.loops import Length, max_length


class SlidingWindow(NamedTuple):
    """A window's options along one axis, as in TensorFlow's convolution and pooling.

    No division here has a negative operand, where ONNX rounds the other way.
    """

    size: int
    stride: int
    padding: int
    same: bool  # Then the padding is whatever gives ceil(length / stride) windows.
    dilation: int = 1

    @property
    def extent(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def outputs(self, length: Length) -> Length:
        """How many whole windows fit the padded axis."""
        if self.same:
            return (length + self.stride - 1) // self.stride
        return max_length(length + 2 * self.padding - self.extent + self.stride, 0) // self.stride

    def padding_before(self, length: Length) -> Length:
        if not self.same:
            return self.padding
        return max_length((self.outputs(length) - 1) * self.stride + self.extent - length, 0) // 2
