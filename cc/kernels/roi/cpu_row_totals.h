// Keeps the gradient of a pixel that thousands of boxes read from drifting.
//
// Boxes add their terms without compensation. Once a row of pixels may hold some thousand terms,
// its sums move into totals of double precision and start again from zero. Only the row's own boxes
// decide when, so the bits are the same wherever bands end.
#pragma once

#include <algorithm>
#include <vector>

#include "cc/kernels/common/cpu/isa.h"

namespace roi {
inline namespace ROI_ISA {

template <typename Real>
class RowTotals {
 public:
  RowTotals(Real* sums, Range rows, int64_t row_stride)
      : sums_(sums), rows_(rows), row_stride_(row_stride), terms_(rows.size()) {}

  // Notes that a box has added up to `terms` terms to each pixel of some rows.
  ROI_HD void Count(Range rows, int terms) {
    for (int y = rows.begin - rows_.begin; y < rows.end - rows_.begin; ++y) {
      if ((terms_[y] += terms) >= kMostTerms) Flush(y);
    }
  }

  // Puts the totals back into the sums.
  void Restore() {
    for (size_t y = 0; y < totals_.size(); ++y) {
      Real* const row = sums_ + y * row_stride_;
      for (size_t k = 0; k < totals_[y].size(); ++k) row[k] += totals_[y][k];
    }
  }

 private:
  static constexpr int kMostTerms = 4096;

  __attribute__((noinline)) void Flush(int y) {
    Real* const row = sums_ + y * row_stride_;
    totals_.resize(rows_.size());
    totals_[y].resize(row_stride_);
    for (int64_t k = 0; k < row_stride_; ++k) totals_[y][k] += row[k];
    std::fill_n(row, row_stride_, 0);
    terms_[y] = 0;
  }

  Real* const sums_;
  const Range rows_;
  const int64_t row_stride_;
  std::vector<int> terms_;
  std::vector<std::vector<double>> totals_;  // Empty for a row that has not been flushed.
};

}  // namespace ROI_ISA
}  // namespace roi
