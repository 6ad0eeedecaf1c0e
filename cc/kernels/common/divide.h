// Fast integer division, for splitting a flat index into coordinates.
#pragma once

#include "cc/kernels/common/math.h"

namespace roi {

// A GPU has no integer division, and a CPU a slow one. This divides numbers that are not negative
// by a product and a shift (Granlund and Montgomery, 1994), once the host has found the factor.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t value) : value_(value) {
    const uint64_t divisor = Max<int64_t>(value, 1);
    while (uint64_t{1} << shift_ < divisor) ++shift_;
    factor_ = (Wide{(uint64_t{1} << shift_) - divisor} << 64) / divisor + 1;
  }

  ROI_HD int64_t value() const { return value_; }

  friend ROI_HD int64_t operator/(int64_t dividend, const Divisor& by) {
    return (uint64_t(Wide{by.factor_} * uint64_t(dividend) >> 64) + dividend) >> by.shift_;
  }

 private:
  using Wide = unsigned __int128;

  int64_t value_ = 1;
  uint64_t factor_ = 1;
  int shift_ = 0;
};

// Returns the remainder, and leaves the quotient in `index`.
template <typename Index, typename Base>
ROI_HD Base DivMod(Index& index, Base base) {
  const Base remainder = index % base;
  index /= base;
  return remainder;
}

ROI_HD int64_t DivMod(int64_t& index, const Divisor& base) {
  const int64_t dividend = index;
  index = dividend / base;
  return dividend - index * base.value();
}

}  // namespace roi
