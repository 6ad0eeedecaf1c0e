// Keeps the sum at a crowded pixel from drifting, at nearly no cost to the other pixels.
//
// A plain float sum of 4 million equal terms is 4% off, and counting each pixel's terms would slow
// the inner loop. So about one tap in 2,000 is picked, and its pixel's sums move to a log and
// start again from zero. A pixel is then picked about once for each 2,000 of its own terms,
// however they fall among the others. At the end, its entries are added up in double precision.
//
// The picks are pseudo-random, as a fixed stride could keep step with a regular grid. They depend
// only on a tap's place in the sequence, so the bits are the same for any number of threads.
#pragma once

#include <algorithm>

#include "cc/kernels/sampling/cpu_taps.h"

namespace roi {
inline namespace ROI_ISA {

template <typename Real>
class SpillLog {
 public:
  explicit SpillLog(int64_t depth) : depth_(depth) {}

  // To be called for every table, once its terms have been added.
  ROI_HD void Sample(const TapTable<Real>& table) {
    for (until_pick_ -= table.taps * kLanes<Real>; until_pick_ < 0;) {
      const unsigned tap = ~until_pick_;  // Counted back from the table's end.
      Spill(table.template Pixel<Real>(tap / kLanes<Real>, tap % kLanes<Real>));
      random_ = random_ * 1664525 + 1013904223;  // A linear congruential generator.
      until_pick_ += 1 + (random_ >> 16) % (2 * kMeanGap);
    }
  }

  // Puts the logged sums back.
  void Restore() {
    std::sort(entries_.begin(), entries_.end());
    std::vector<double> totals;
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      Real* const pixel = entry->first;
      totals.assign(pixel, pixel + depth_);
      for (; entry != entries_.end() && entry->first == pixel; ++entry) {
        for (int64_t c = 0; c < depth_; ++c) totals[c] += values_[entry->second + c];
      }
      std::copy(totals.begin(), totals.end(), pixel);
    }
  }

 private:
  static constexpr int kMeanGap = 2048;

  void Spill(Real* pixel) {
    entries_.emplace_back(pixel, values_.size());
    values_.insert(values_.end(), pixel, pixel + depth_);
    std::fill_n(pixel, depth_, 0);
  }

  const int64_t depth_;
  int until_pick_ = kMeanGap;
  uint32_t random_ = 0;
  std::vector<std::pair<Real*, size_t>> entries_;  // A pixel, and where its sums lie in `values_`.
  std::vector<Real> values_;
};

}  // namespace ROI_ISA
}  // namespace roi
