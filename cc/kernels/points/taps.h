// Turns points into lists of pixels and weights, a batch at a time. The CPU's loops over channels
// then know nothing of where points come from, and can fetch pixels ahead of their use.
#pragma once

#include <functional>

#include "cc/kernels/points/op.h"

namespace roi {

// Where some rows of a level lie in memory. Strides are in bytes.
struct LevelView {
  Range rows;
  uintptr_t origin;  // Of pixel (0, 0) of head 0 of image 0, which need not exist.
  int64_t image_stride, row_stride, pixel_stride, head_stride;
};

template <typename Real>
struct TapBatch {
  static constexpr int kCapacity = 512;
  static constexpr int kLookAhead = 16;  // So many taps may be fetched past the last.

  // A sum, or a piece of one that is too long to be added plainly.
  struct Part {
    int64_t sum;
    int end;
    bool has_diverged, is_first, is_last;
  };

  uintptr_t pixels[kCapacity + kLookAhead];
  Real weights[kCapacity];
  Part parts[kCapacity];
  int part_count;

  template <typename T>
  T* Pixel(int tap) const {
    return reinterpret_cast<T*>(pixels[tap]);
  }
};

// Some heads of some rows.
struct SumBlock {
  int64_t first_row, end_row, first_head, end_head;
};

// Goes through the sums in order.
template <typename Real>
void ForEachTapBatch(const PointArgs& args, SumBlock block, const LevelView* views,
                     const std::function<void(const TapBatch<Real>&)>& use);

}  // namespace roi
