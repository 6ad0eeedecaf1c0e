// Two small ops that work out batch indices. They are ops, and not assertions in Python, because
// XLA drops assertions.
#pragma once

#include <limits>

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/op.h"

namespace roi {

// The index of a box whose image is in doubt. It gives NaN, where -1 would pass for padding.
constexpr int64_t kNoImage = -2;

struct CountsArgs {
  const int64_t* counts;
  const int64_t* real_boxes;  // A scalar. Under XLA, the boxes after so many are padding.
  int64_t images, box_count;
  int64_t* batch_indices;
};

struct ColumnArgs {
  DType type;
  const void* rows;  // [box_count, 5]
  int64_t box_count;
  int64_t* batch_indices;
};

// TensorFlow's CPU threads read a subnormal number as 0, so every device must.
template <typename Real>
ROI_HD bool IsWholeIndex(Real value) {
  if (std::fabs(value) < std::numeric_limits<Real>::min()) return true;
  return std::fabs(value) <= Real(0x1p62) && value == std::floor(value);
}

template <typename Real>
ROI_HD int64_t IndexInColumn(const ColumnArgs& args, int64_t box) {
  const Real value = static_cast<const Real*>(args.rows)[box * 5];
  return IsWholeIndex(value) ? static_cast<int64_t>(value) : kNoImage;
}

ROI_KERNEL(ExpandCounts, CountsArgs);
ROI_KERNEL(ReadIndexColumn, ColumnArgs);

}  // namespace roi
