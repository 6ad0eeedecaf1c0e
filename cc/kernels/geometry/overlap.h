// How much two boxes overlap. `V` is a float, a double or a CPU vector of either.
#pragma once

#include <limits>

#include "cc/kernels/core/math.h"

namespace roi {

enum class OverlapMode { kIou, kIof, kGiou, kDiou, kCiou };

template <typename V>
ROI_HD V Positive(V value) {
  return Max(V{}, value);  // NaN stays NaN.
}

// 0 / 0 is 0. Clamped coordinates give no denominator between 0 and the least normal number.
template <typename V>
ROI_HD V Ratio(V numerator, V denominator) {
  return Flushed(numerator / Max(Splat<V>(std::numeric_limits<LaneOf<V>>::min()), denominator));
}

// Keeps a coordinate where products of its differences can neither overflow nor underflow, so all
// finite boxes have finite overlaps and gradients. Real coordinates pass unchanged.
template <typename V>
ROI_HD V ClampCoordinate(V value) {
  using Real = LaneOf<V>;
  constexpr Real kMost = sizeof(Real) == 4 ? 0x1p60 : 0x1p500;
  constexpr Real kLeast = sizeof(Real) == 4 ? 0x1p-40 : 0x1p-400;
  return Max(-value, value) < kLeast ? V{} : Clamp(value, Splat<V>(-kMost), Splat<V>(kMost));
}

template <typename V>
struct Box {
  V x1, y1, x2, y2;
  V area;   // 0 if the box is inverted, and NaN if any coordinate is.
  V angle;  // Of the diagonal. Only `ciou` sets it.

  static ROI_HD Box Of(V x1, V y1, V x2, V y2, LaneOf<V> offset) {
    Box box{ClampCoordinate(x1),
            ClampCoordinate(y1),
            ClampCoordinate(x2 + offset),
            ClampCoordinate(y2 + offset),
            V{},
            V{}};
    box.area = box.width() * box.height();
    return box;
  }

  ROI_HD V width() const { return Positive(x2 - x1); }
  ROI_HD V height() const { return Positive(y2 - y1); }
};

template <typename Real>
ROI_HD Real AngleOf(const Box<Real>& box) {
  // The sum turns -0 into 0, which atan2 would take for a half turn.
  return std::atan2(box.width() + 0, box.height() + 0);
}

// What the boxes' coordinates mean, and what to work out from them.
struct OverlapRule {
  OverlapMode mode = OverlapMode::kIou;
  int offset = 0;
};

template <typename Real>
ROI_HD Box<Real> ReadBox(const Real* xyxy, OverlapRule rule = {}) {
  Box<Real> box = Box<Real>::Of(xyxy[0], xyxy[1], xyxy[2], xyxy[3], rule.offset);
  if (rule.mode == OverlapMode::kCiou) box.angle = AngleOf(box);
  return box;
}

// The terms that the modes are made of. The compiler drops those that a mode does not use.
template <typename V>
struct OverlapTerms {
  static constexpr LaneOf<V> kAngleScale = 4 / (M_PI * M_PI);

  V inner_width, inner_height, outer_width, outer_height;  // Of the intersection, and of the hull.
  V intersection, joint_area, outer_area;
  V dx, dy, distance, diagonal;  // Between the centres. The last two are squared.
  V turn;

  ROI_HD OverlapTerms(const Box<V>& a, const Box<V>& b)
      : inner_width(Positive(Min(a.x2, b.x2) - Max(a.x1, b.x1))),
        inner_height(Positive(Min(a.y2, b.y2) - Max(a.y1, b.y1))),
        outer_width(Positive(Max(a.x2, b.x2) - Min(a.x1, b.x1))),
        outer_height(Positive(Max(a.y2, b.y2) - Min(a.y1, b.y1))),
        intersection(inner_width * inner_height),
        joint_area((a.area + b.area) - intersection),
        outer_area(outer_width * outer_height),
        dx(((a.x1 + a.x2) - (b.x1 + b.x2)) * LaneOf<V>(0.5)),
        dy(((a.y1 + a.y2) - (b.y1 + b.y2)) * LaneOf<V>(0.5)),
        distance(dx * dx + dy * dy),
        diagonal(outer_width * outer_width + outer_height * outer_height),
        turn(a.angle - b.angle) {}

  ROI_HD V iou() const { return Ratio(intersection, joint_area); }
  // Only inverted boxes have centres further apart than the hull's corners.
  ROI_HD V separation() const { return Ratio(Min(distance, diagonal), diagonal); }
  ROI_HD V misfit() const { return kAngleScale * turn * turn; }
  ROI_HD V misfit_weight() const { return Ratio(misfit(), (1 - iou()) + misfit()); }
};

template <typename V>
ROI_HD V Overlap(const Box<V>& a, const Box<V>& b, OverlapMode mode = OverlapMode::kIou) {
  const OverlapTerms<V> terms(a, b);
  switch (mode) {
    case OverlapMode::kIou:
      return terms.iou();
    case OverlapMode::kIof:
      return Ratio(terms.intersection, a.area + 0 * b.area);  // The product passes on a NaN.
    case OverlapMode::kGiou:
      return terms.iou() - Ratio(terms.outer_area - terms.joint_area, terms.outer_area);
    case OverlapMode::kDiou:
      return terms.iou() - terms.separation();
    default:
      return terms.iou() - terms.separation() - terms.misfit_weight() * terms.misfit();
  }
}

// Calls `body` with a constant that equals `mode`.
template <typename Body>
void WithOverlapMode(OverlapMode mode, Body body) {
  using M = OverlapMode;
  if (mode == M::kIou) body(std::integral_constant<M, M::kIou>{});
  if (mode == M::kIof) body(std::integral_constant<M, M::kIof>{});
  if (mode == M::kGiou) body(std::integral_constant<M, M::kGiou>{});
  if (mode == M::kDiou) body(std::integral_constant<M, M::kDiou>{});
  if (mode == M::kCiou) body(std::integral_constant<M, M::kCiou>{});
}

}  // namespace roi
