// The direction of a rotated box. `V` is a float, a double or a CPU vector of either.
#pragma once

#include "cc/kernels/common/box_format.h"
#include "cc/kernels/common/math.h"

namespace roi {

// The cosine and the sine of an angle that is taken clockwise.
template <typename V>
struct Direction {
  V cos, sin;
};

// Up to here, whole quarter turns come off an angle exactly.
constexpr float kMaxReducibleAngle = 4096;

// Cody-Waite range reduction takes off quarter turns, and Taylor's series gives the rest. A
// library's last bit would differ between devices, and its cosine of 90 degrees would not be
// exactly 0.
template <typename V>
ROI_HD Direction<V> DirectionOfReducible(V angle, bool in_degrees) {
  using Real = LaneOf<V>;
  constexpr bool kIsFloat = sizeof(Real) == 4;
  // A quarter turn in three parts. The first two are short enough for exact products.
  constexpr Real kHigh = kIsFloat ? 0x1.92p0 : 0x1.921fb544p0;
  constexpr Real kMiddle = kIsFloat ? 0x1.fb4p-12 : 0x1.0b4611a6p-34;
  constexpr Real kLow = kIsFloat ? 7.549789954891882e-8 : 2.0222662487959506e-21;
  constexpr int kTerms = kIsFloat ? 5 : 9;

  const V turns = angle * Real(in_degrees ? 1 / 90.0 : M_2_PI);
  const auto quarters = Convert<IndexOf<V>>(turns < 0 ? turns - Real(0.5) : turns + Real(0.5));
  const V whole = Convert<V>(quarters);
  const V rest = in_degrees ? (angle - whole * 90) * Real(M_PI / 180)
                            : ((angle - whole * kHigh) - whole * kMiddle) - whole * kLow;
  const V square = rest * rest;
  V cos = Splat<V>(Real(1)), sin = cos;
  ROI_UNROLL for (int n = 2 * kTerms; n > 0; n -= 2) {
    cos = 1 - (square * Real(1.0 / (n * (n - 1)))) * cos;
    sin = 1 - (square * Real(1.0 / (n * (n + 1)))) * sin;
  }
  sin *= rest;
  const V along = (quarters & 1) == 0 ? cos : -sin, across = (quarters & 1) == 0 ? sin : cos;
  return {(quarters & 2) == 0 ? along : -along, (quarters & 2) == 0 ? across : -across};
}

template <typename Real>
ROI_COLD Direction<Real> DirectionOfHuge(Real angle, bool in_degrees) {
  if (!(Abs(angle) < INFINITY)) return {NAN, NAN};
  if (in_degrees) return DirectionOfReducible(std::fmod(angle, Real(360)), true);
  return {Real(std::cos(double{angle})), Real(std::sin(double{angle}))};
}

// The direction of any angle. It is NaN unless the angle is finite.
template <typename V>
ROI_HD Direction<V> DirectionOf(V angle, BoxFormat format) {
  if (format.counterclockwise) angle = -angle;
  const auto is_reducible = Abs(angle) <= kMaxReducibleAngle;
  Direction<V> direction = DirectionOfReducible(is_reducible ? angle : V{}, format.in_degrees);
  if (!Any(is_reducible == 0)) return direction;
  if constexpr (std::is_arithmetic_v<V>) {
    return DirectionOfHuge(angle, format.in_degrees);
  } else {
    for (size_t lane = 0; lane < sizeof(V) / sizeof(LaneOf<V>); ++lane) {
      const auto one = DirectionOf(angle[lane], {true, format.in_degrees, false});
      direction.cos[lane] = one.cos;
      direction.sin[lane] = one.sin;
    }
    return direction;
  }
}

}  // namespace roi
