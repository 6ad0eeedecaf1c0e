// Fast integer division, for splitting a flat index into coordinates.
#pragma once

#include "cc/kernels/common/math.h"

namespace roi {

// A GPU has no integer division, and a CPU a slow one. This divides numbers that are not negative
// by a product and a shift (Granlund and Montgomery, 1994), once the host has found the factor.
template <typename Index>
class DivisorOf {
 public:
  DivisorOf() = default;
  explicit DivisorOf(Index value) : value_(value) {
    const Unsigned divisor = Max<Index>(value, 1);
    while (Unsigned{1} << shift_ < divisor) ++shift_;
    factor_ = (Wide{(Unsigned{1} << shift_) - divisor} << kBits) / divisor + 1;
  }

  ROI_HD Index value() const { return value_; }

  friend ROI_HD Index operator/(Index dividend, const DivisorOf& by) {
    return (Unsigned(Wide{by.factor_} * Unsigned(dividend) >> kBits) + dividend) >> by.shift_;
  }

 private:
  static constexpr int kBits = 8 * sizeof(Index);
  using Unsigned = std::make_unsigned_t<Index>;
  using Wide = std::conditional_t<kBits == 64, unsigned __int128, uint64_t>;

  Index value_ = 1;
  Unsigned factor_ = 1;
  int shift_ = 0;
};

using Divisor = DivisorOf<int64_t>;
// On a GPU, a 32-bit division takes one multiplication, and a 64-bit one takes four.
using SmallDivisor = DivisorOf<int>;

// Returns the remainder, and leaves the quotient in `index`.
template <typename Index, typename Base>
ROI_HD Base DivMod(Index& index, Base base) {
  const Base remainder = index % base;
  index /= base;
  return remainder;
}

template <typename Index>
ROI_HD Index DivMod(Index& index, const DivisorOf<Index>& base) {
  const Index dividend = index;
  index = dividend / base;
  return dividend - index * base.value();
}

}  // namespace roi
