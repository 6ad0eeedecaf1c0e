// What a kept box does to the score of another. `V` is a float, a double or a CPU vector of either.
#pragma once

#include "cc/kernels/common/geometry/rotated_overlap.h"

namespace roi {

enum class Suppression { kHard, kLinear, kGaussian };

template <typename V>
ROI_HD auto Suppresses(V iou, LaneOf<V> threshold) {
  return iou > threshold;
}

// A quick test that rules pairs out lowers its threshold by this factor.
constexpr double kRoundingMargin = 0.9999;

// e^x for x <= 0, as 2^k * e^r with a whole k and a small r. A library's last bit would differ
// between devices, and with it the order of two scores.
template <typename V>
ROI_HD V ExpOfNegative(V x) {
  using Real = LaneOf<V>;
  using Limits = std::numeric_limits<Real>;
  using Integer = BitsOf<Real>;
  using Bits = std::conditional_t<std::is_arithmetic_v<V>, Integer, decltype(x < x)>;
  constexpr int kTerms = sizeof(Real) == 4 ? 7 : 13, kPoint = Limits::digits - 1;
  constexpr Real kLeast = sizeof(Real) == 4 ? -86 : -707;
  constexpr Real kLn2High = 0.693145751953125, kLn2Low = 1.4286068203094173e-6;
  constexpr Real kShift = Integer{3} << (kPoint - 1);  // A sum with it has k in its low bits.

  const V bounded = Max(x, Splat<V>(kLeast));
  const V shifted = bounded * Real(M_LOG2E) + kShift, k = shifted - kShift;
  const V r = (bounded - k * kLn2High) - k * kLn2Low;
  double factorial = 1;
  ROI_UNROLL for (int n = 1; n <= kTerms; ++n) factorial *= n;
  V series = Splat<V>(Real(1 / factorial));
  ROI_UNROLL for (int n = kTerms; n > 0; --n) series = series * r + Real(1 / (factorial /= n));
  const Bits exponent = (BitCast<Bits>(shifted) + (Limits::max_exponent - 1)) & 0x7ff;
  return x > kLeast ? series * BitCast<V>(exponent << kPoint) : V{};
}

template <typename Real>
struct Decay {
  static constexpr Real kOut = -INFINITY;  // The score of a box that can no longer be kept.

  Suppression method;
  Real iou_threshold;  // 0 for the Gaussian.
  Real exponent;       // -1 / sigma.
  Real least_score;

  // The lowered score. Neither box may have a NaN.
  template <typename V>
  ROI_HD V operator()(V score, V iou) const {
    const V out = Splat<V>(+kOut);
    if (method == Suppression::kHard) return Suppresses(iou, iou_threshold) ? out : score;
    const V factor = method == Suppression::kGaussian
                         ? ExpOfNegative((iou * iou) * exponent)
                         : 1 - (Suppresses(iou, iou_threshold) ? iou : V{});
    V lowered = Flushed(score * factor);
    if (least_score < 0) {
      // A product would raise a negative score, such as a logit, so that is divided. A positive
      // score that falls to 0 is out, and so is any score under a factor of 0.
      const V if_not_positive = factor > 0 ? score / factor : out;
      lowered = score > 0 ? (lowered > 0 ? lowered : out) : if_not_positive;
    }
    return lowered > least_score ? lowered : out;
  }
};

}  // namespace roi
