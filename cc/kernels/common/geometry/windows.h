// Sliding windows along one axis of a map.
#pragma once

#include "cc/kernels/common/math.h"

namespace roi {

// A window's attributes along one axis, as in TensorFlow's convolution and pooling.
struct SlidingWindow {
  int size, stride, dilation, padding;
  bool same;  // Then `padding` is whatever gives ceil(length / stride) windows.

  int64_t extent() const { return int64_t{size - 1} * dilation + 1; }

  // How many whole windows fit the padded axis. An unknown length, -1, gives an unknown count.
  int64_t Count(int64_t length) const {
    if (length < 0) return length;
    if (same) return CeilDiv(length, stride);
    return Max<int64_t>(length + 2 * padding - extent() + stride, 0) / stride;
  }

  int PaddingBefore(int64_t length) const {
    return same ? Max<int64_t>((Count(length) - 1) * stride + extent() - length, 0) / 2 : padding;
  }
};

// The windows of max pooling along one axis of a map whose size is known.
struct WindowAxis {
  int length, stride;
  int padding;  // Before the first cell.
  int map_size, windows;

  ROI_HD Range CellsOf(int window) const {
    const int64_t start = int64_t{window} * stride - padding;
    return {int(Max<int64_t>(start, 0)), int(Min<int64_t>(start + length, map_size))};
  }

  // The windows that hold no padding.
  ROI_HD Range WholeWindows() const {
    const int begin = Min<int64_t>(CeilDiv(padding, stride), windows);
    const int64_t travel = int64_t{map_size} + padding - length;
    return {begin, travel < 0 ? begin : int(Clamp<int64_t>(travel / stride + 1, begin, windows))};
  }

  ROI_HD Range WindowsOver(int cell) const {
    const unsigned at = unsigned(cell) + padding;
    return {at < unsigned(length) ? 0 : int(Min<unsigned>((at - length) / stride + 1, windows)),
            int(Min<unsigned>(at / stride + 1, windows))};
  }
};

}  // namespace roi
