// The bounding volumes of the hierarchy in cpu_box_hierarchy.h. A hull has the type of the boxes
// that it holds, and carries the least of their areas.
#pragma once

#include "cc/kernels/common/geometry/rotated_overlap.h"

namespace roi {

template <typename Real>
ROI_HD Box<Real> HullOf(const Box<Real>& a, const Box<Real>& b) {
  return {Min(a.x1, b.x1), Min(a.y1, b.y1), Max(a.x2, b.x2), Max(a.y2, b.y2), Min(a.area, b.area)};
}

// An upper bound on the intersection of `box` with any box in `hull`.
template <typename V>
ROI_HD V SharedWithHull(const Box<V>& box, const Box<V>& hull) {
  return SharedAtMost(box, hull);
}

// More than what rounding does to a sum of a few products, as a part of their size.
template <typename V>
constexpr LaneOf<V> kHullSlack = 16 * std::numeric_limits<LaneOf<V>>::epsilon();

// The hull of rotated boxes is two rectangles about one centre. One is axis-aligned, in `reach_x`
// and `reach_y`. The other lies along the first box, and parts long parallel boxes that run
// diagonally, whose axis-aligned bounds all overlap.
template <typename Real>
ROI_HD RotatedBox<Real> HullOf(const RotatedBox<Real>& a, const RotatedBox<Real>& b) {
  const auto join = [&](int axis, Real& centre, Real& reach) {
    const Real lo = Min(a.Edge(axis), b.Edge(axis)), hi = Max(a.Edge(axis + 2), b.Edge(axis + 2));
    centre = (lo + hi) / 2;
    reach = (hi - lo) / 2 + (Abs(lo) + Abs(hi)) * (2 * std::numeric_limits<Real>::epsilon());
  };
  RotatedBox<Real> hull{};
  join(0, hull.x, hull.reach_x);
  join(1, hull.y, hull.reach_y);
  hull.area = Min(a.area, b.area);
  hull.cos = a.cos, hull.sin = a.sin;
  for (const RotatedBox<Real>* box : {&a, &b}) {
    const Pose<Real> at(*box, hull);
    const Real along = Abs(at.x) + box->ReachAlong(at.cos, at.sin);
    const Real across = Abs(at.y) + box->ReachAlong(at.sin, at.cos);
    const Real slack = (along + across) * kHullSlack<Real>;
    hull.half_width = Max(hull.half_width, along + slack);
    hull.half_height = Max(hull.half_height, across + slack);
  }
  return hull;
}

template <typename V>
ROI_HD V SharedWithHull(const RotatedBox<V>& box, const RotatedBox<V>& hull) {
  const Pose<V> at(box, hull);
  const V along = hull.half_width + box.ReachAlong(at.cos, at.sin);
  const V across = hull.half_height + box.ReachAlong(at.sin, at.cos);
  const V gap = Max(Abs(at.x) - along, Abs(at.y) - across);
  const V slack = ((Abs(at.x) + Abs(at.y)) + (along + across)) * kHullSlack<V>;
  return gap > slack ? V{} : SharedAtMost(box, hull);
}

}  // namespace roi
