// How much two boxes overlap. `V` is a float, a double or a CPU vector of either.
#pragma once

#include <limits>

#include "cc/kernels/common/box_format.h"
#include "cc/kernels/common/math.h"

namespace roi {

enum class OverlapMode { kIou, kIof, kGiou, kDiou, kCiou };

template <typename V>
ROI_HD V Positive(V value) {
  return Max(V{}, value);  // NaN stays NaN.
}

// A division in which 0 / 0 is 0. Clamped coordinates give no denominator between 0 and the least
// normal number.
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

// What the boxes' numbers mean, and what to work out from them.
struct OverlapRule {
  BoxFormat format{};
  OverlapMode mode = OverlapMode::kIou;
  int offset = 0;
};

// The loops of IoU, matching and NMS take the type of a box as a parameter, `B`. RotatedBox has
// the same members as this, and its own Overlap, SharedAtMost and AddOverlapGradient.
template <typename V>
struct Box {
  template <typename W>
  using With = Box<W>;
  using Real = LaneOf<V>;
  static constexpr int kNumbers = 4;

  V x1, y1, x2, y2;
  V area;    // 0 if the box is inverted, and NaN if any coordinate is.
  V aspect;  // The angle of the diagonal. Only `ciou` sets it.

  // Calls `visit` with the same field of each of the boxes.
  template <typename Visit, typename... Boxes>
  static ROI_HD void ForEachField(Visit visit, Boxes&... boxes) {
    visit(boxes.x1...), visit(boxes.y1...), visit(boxes.x2...), visit(boxes.y2...);
    visit(boxes.area...), visit(boxes.aspect...);
  }

  static ROI_HD Box Of(const V (&xyxy)[kNumbers], OverlapRule rule) {
    Box box{ClampCoordinate(xyxy[0]), ClampCoordinate(xyxy[1]),
            ClampCoordinate(xyxy[2] + Real(rule.offset)),
            ClampCoordinate(xyxy[3] + Real(rule.offset))};
    box.area = box.width() * box.height();
    if (rule.mode == OverlapMode::kCiou) box.aspect = AspectOf(box.width(), box.height());
    return box;
  }

  ROI_HD V width() const { return Positive(x2 - x1); }
  ROI_HD V height() const { return Positive(y2 - y1); }
  ROI_HD V Edge(int k) const { return k == 0 ? x1 : k == 1 ? y1 : k == 2 ? x2 : y2; }

 private:
  static ROI_HD V AspectOf(V width, V height) {
    if constexpr (std::is_same_v<Real, float>) {
      return AspectByPolynomial(width, height);
    } else if constexpr (std::is_arithmetic_v<V>) {
      return std::atan2(width + 0, height + 0);  // The sums turn -0, a half turn to atan2, into 0.
    } else {
      for (size_t k = 0; k < sizeof(V) / sizeof(Real); ++k) {
        width[k] = std::atan2(width[k] + 0, height[k] + 0);
      }
      return width;
    }
  }

  // `atan2` has no vector form. This reduces the angle to within pi / 8 of a multiple of pi / 4,
  // and takes the rest from a minimax polynomial, whose relative error is 2e-7.
  static ROI_HD V AspectByPolynomial(V width, V height) {
    constexpr float kEighthTurn = 0.785398163f, kTanOfSixteenthTurn = 0.414213562f;
    const auto is_wide = width > height;
    const V least = is_wide ? height : width, most = is_wide ? width : height;
    const auto is_squarish = least > most * kTanOfSixteenthTurn;
    const V below = is_squarish ? least + most : most;
    const V x = (is_squarish ? least - most : least) / (below > 0 ? below : below + 1), z = x * x;
    const V series = ((8.05374450e-2f * z - 1.38776856e-1f) * z + 1.99777106e-1f) * z;
    const V rest = (series - 3.33329492e-1f) * z * x + x;
    const V angle = is_squarish ? rest + kEighthTurn : rest;
    return is_wide ? 2 * kEighthTurn - angle : angle;
  }
};

template <typename B, typename Real = typename B::Real>
ROI_HD B ReadBox(const Real* from, OverlapRule rule) {
  Real numbers[B::kNumbers];
  ROI_UNROLL for (int k = 0; k < B::kNumbers; ++k) numbers[k] = from[k];
  return B::Of(numbers, rule);
}

ROI_HD constexpr bool UsesCentres(OverlapMode mode) {
  return mode == OverlapMode::kDiou || mode == OverlapMode::kCiou;
}

// The modes that measure the distance between centres need each centre inside the hull. So for them
// a negative side shrinks to nothing at the box's centre, as that of a rotated box does.
template <typename V>
ROI_HD Box<V> AsSeenBy(OverlapMode mode, Box<V> box) {
  const auto collapse = [](V& near, V& far) {
    const V centre = ClampCoordinate((near + far) * LaneOf<V>(0.5));
    const auto is_inverted = far < near;
    near = is_inverted ? centre : near;
    far = is_inverted ? centre : far;
  };
  if (UsesCentres(mode)) collapse(box.x1, box.x2), collapse(box.y1, box.y2);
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
        turn(a.aspect - b.aspect) {}

  ROI_HD V iou() const { return Ratio(intersection, joint_area); }
  ROI_HD V separation() const { return Ratio(distance, diagonal); }
  ROI_HD V misfit() const { return kAngleScale * turn * turn; }
  ROI_HD V misfit_weight() const { return Ratio(misfit(), (1 - iou()) + misfit()); }
};

// An upper bound on the intersection of `a` with any box that lies inside `b`.
template <typename V>
ROI_HD V SharedAtMost(const Box<V>& a, const Box<V>& b) {
  return OverlapTerms<V>(a, b).intersection;
}

template <typename V>
ROI_HD V Overlap(const Box<V>& a, const Box<V>& b, OverlapMode mode = OverlapMode::kIou) {
  const OverlapTerms<V> terms(AsSeenBy(mode, a), AsSeenBy(mode, b));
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
template <typename B, typename Body>
void WithOverlapMode(OverlapMode mode, Body body) {
  using M = OverlapMode;
  if (mode == M::kIou) body(std::integral_constant<M, M::kIou>{});
  if (mode == M::kIof) body(std::integral_constant<M, M::kIof>{});
  if (mode == M::kDiou) body(std::integral_constant<M, M::kDiou>{});
  if constexpr (B::kNumbers == 4) {
    if (mode == M::kGiou) body(std::integral_constant<M, M::kGiou>{});
    if (mode == M::kCiou) body(std::integral_constant<M, M::kCiou>{});
  }
}

}  // namespace roi
