// Small numeric helpers. The templates take scalars and CPU vectors alike.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "cc/kernels/common/macros.h"

namespace roi {

template <typename V, bool = std::is_arithmetic_v<V>>
struct LaneType {
  using Type = V;
};
template <typename V>
struct LaneType<V, false> {
  using Type = std::decay_t<decltype(std::declval<V>()[0])>;
};

// The type of one lane of a vector, or the scalar itself.
template <typename V>
using LaneOf = typename LaneType<V>::Type;

// Whole numbers, in as many lanes.
template <typename V>
using IndexOf = std::conditional_t<std::is_arithmetic_v<V>, int, decltype(V{} < V{})>;

// The unsigned integer that is as wide as a float.
template <typename Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, unsigned, unsigned long long>;

// cpu/isa.h specialises this for vectors.
template <typename V>
struct Extremes {
  static ROI_HD V Min(V a, V b) { return a < b ? a : b; }
  static ROI_HD V Max(V a, V b) { return a > b ? a : b; }
};

// cpu/isa.h specialises this for vectors too.
template <size_t bytes>
struct MaskTest {
  static ROI_HD bool Any(bool mask) { return mask; }
};

// Whether any lane of a comparison's result is true.
template <typename Mask>
ROI_HD bool Any(Mask mask) {
  return MaskTest<sizeof(Mask)>::Any(mask);
}

// Min and Max return `b` if either is NaN, which is what x86 does in one instruction.
template <typename V>
ROI_HD V Min(V a, V b) {
  return Extremes<V>::Min(a, b);
}

template <typename V>
ROI_HD V Max(V a, V b) {
  return Extremes<V>::Max(a, b);
}

// Limits `value` to `lo` .. `hi`. NaN stays NaN.
template <typename V>
ROI_HD V Clamp(V value, V lo, V hi) {
  return Min(hi, Max(lo, value));
}

template <typename V, typename Scalar>
ROI_HD V Splat(Scalar value) {
  return value - V{};  // Unlike a sum, this keeps -0 and so compiles to nothing.
}

template <typename To, typename From>
ROI_HD To Convert(From from) {
  if constexpr (std::is_arithmetic_v<From>) {
    return static_cast<To>(from);
  } else {
#ifndef __CUDACC__
    return __builtin_convertvector(from, To);
#endif
  }
}

template <typename V>
ROI_HD V Abs(V value) {
  if constexpr (std::is_arithmetic_v<V>) {
    return std::fabs(value);
  } else {
    using Bits = decltype(value < value);
    return V(Bits(value) & ~Bits(-V{}));
  }
}

// Rounds halves to even. Adding 2^23 leaves a float no bits for a fraction.
template <typename V>
ROI_HD V RoundToEven(V value) {
  const V whole = Splat<V>(LaneOf<V>(sizeof(LaneOf<V>) == 4 ? 0x1p23 : 0x1p52));
  const V rounded = (Abs(value) + whole) - whole;
  return Abs(value) < whole ? (value < 0 ? -rounded : rounded) : value;
}

template <typename To, typename From>
ROI_HD To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Flush to zero. TensorFlow's CPU threads take subnormal numbers for 0, so every device must where
// a comparison decides something. A GPU has such a mode for float32 alone, which the build turns
// on.
template <typename V>
ROI_HD V Flushed(V value) {
  if constexpr (std::is_same_v<V, double>) return std::fabs(value) < 0x1p-1022 ? 0 : value;
  return value;
}

template <typename Real>
ROI_HD Real FlushedProduct(Real a, Real b) {
  return Flushed(Flushed(a) * b);
}

// Calls `body` with a constant that equals `value`, which must be from `least` to `most`.
template <int least, int most, typename Body>
void WithConstant(int value, Body body) {
  if constexpr (least < most) {
    if (value > least) return WithConstant<least + 1, most>(value, body);
  }
  body(std::integral_constant<int, least>{});
}

ROI_HD int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

struct Size {
  int height, width;

  ROI_HD int64_t area() const { return int64_t{height} * width; }
};

// The whole numbers from `begin` up to but not including `end`.
struct Range {
  int begin, end;

  ROI_HD int size() const { return end - begin; }
  ROI_HD bool empty() const { return end <= begin; }
  ROI_HD bool Contains(int i) const { return begin <= i && i < end; }
  ROI_HD Range operator&(Range other) const {
    return {Max(begin, other.begin), Min(end, other.end)};
  }
};

ROI_HD Range Hull(Range a, Range b) { return {Min(a.begin, b.begin), Max(a.end, b.end)}; }

// The first of 0 .. count - 1 that passes `test`, or `count`. Later ones must pass too.
template <typename Index, typename Test>
ROI_HD Index FirstWhere(Index count, Test test) {
  Index lo = 0;
  while (lo < count) {
    const Index middle = lo + (count - lo) / 2;
    if (test(middle)) {
      count = middle;
    } else {
      lo = middle + 1;
    }
  }
  return lo;
}

}  // namespace roi
