// Compensated (Kahan) summation.
//
// A plain sum loses more of each term as it grows: 12 million equal floats come out 12% short.
#pragma once

#include "cc/kernels/common/math.h"

namespace roi {

// A plain sum of this many floats is still good to 1e-5.
constexpr int kLongestPlainSum = 256;

// Kahan's sum of scalars or vectors. What rounding adds to the total comes off the next term.
template <typename V>
struct Compensated {
  V total{}, excess{};

  ROI_HD void operator+=(V term) {
    const V wanted = term - excess, sum = total + wanted;
    excess = sum - sum == 0 ? (sum - total) - wanted : V{};  // An infinite sum must not turn NaN.
    total = sum;
  }
};

// Sums any number of packs, in plain blocks whose totals are compensated.
template <typename Pack>
class LongSum {
 public:
  ROI_HD void AddScaled(typename Pack::Real weight, const Pack& term) {
    block_.AddScaled(weight, term);
    if (++terms_ == kBlock) CloseBlock();
  }

  ROI_HD Pack Total() {
    CloseBlock();
    Pack total;
    ROI_UNROLL for (int u = 0; u < Pack::kUnits; ++u) total.unit[u] = totals_[u].total;
    return total;
  }

 private:
  static constexpr int kBlock = 64;

  ROI_HD void CloseBlock() {
    ROI_UNROLL for (int u = 0; u < Pack::kUnits; ++u) totals_[u] += block_.unit[u];
    block_ = {};
    terms_ = 0;
  }

  Pack block_{};
  Compensated<typename Pack::Unit> totals_[Pack::kUnits];
  int terms_ = 0;
};

}  // namespace roi
