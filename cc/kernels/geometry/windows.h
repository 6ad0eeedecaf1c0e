// Sliding windows along one axis of a map.
#pragma once

#include "cc/kernels/core/math.h"

namespace roi {

struct WindowAxis {
  int length, stride;
  int padding;  // Before the first cell.
  int map_size, windows;

  ROI_HD Range CellsOf(int window) const {
    const int64_t start = int64_t{window} * stride - padding;
    return {int(Max<int64_t>(start, 0)), int(Min<int64_t>(start + length, map_size))};
  }

  // Those that hold no padding.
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
