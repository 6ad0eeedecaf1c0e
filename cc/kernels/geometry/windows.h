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

  ROI_HD Range WindowsOver(int cell) const {
    const unsigned at = unsigned(cell) + padding;
    return {at < unsigned(length) ? 0 : int(Min<unsigned>((at - length) / stride + 1, windows)),
            int(Min<unsigned>(at / stride + 1, windows))};
  }
};

}  // namespace roi
