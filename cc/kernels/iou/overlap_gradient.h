// The gradient of IoU, IoF, GIoU, DIoU and CIoU of two axis-aligned boxes.
#pragma once

#include "cc/kernels/common/geometry/overlap.h"

namespace roi {

// The derivative of max(a, b) by `a`. Equal edges share the gradient, so equal boxes stay as they
// are.
template <typename V>
ROI_HD V SlopeOfMax(V a, V b) {
  return a > b ? Splat<V>(LaneOf<V>(1)) : a == b ? Splat<V>(LaneOf<V>(0.5)) : V{};
}

// `slope` where a length or an area is above 0, and 0 where it has been cut off there.
template <typename V>
ROI_HD V WherePositive(V size, V slope) {
  return size > 0 ? slope : V{};
}

template <typename V>
ROI_HD V Inverse(V size) {
  return WherePositive(size, Ratio(Splat<V>(LaneOf<V>(1)), size));
}

// Adds `upstream` times the gradient of the overlap by x1, y1, x2 and y2 of `box` to `sums`.
// `is_first` says whether `box` is the first box of the pair. A pair with a NaN adds nothing.
template <typename V>
ROI_HD void AddOverlapGradient(const Box<V>& box, const Box<V>& partner, bool is_first,
                               OverlapRule rule, V upstream, V* sums) {
  const OverlapMode mode = rule.mode;
  const Box<V> own = AsSeenBy(mode, box), other = AsSeenBy(mode, partner);
  const OverlapTerms<V> terms(own, other);
  V by_intersection{}, by_area{}, by_outer_area{}, by_distance{}, by_diagonal{}, by_angle{};
  if (mode == OverlapMode::kIof) {
    by_intersection = Inverse(is_first ? own.area : other.area);
    if (is_first) by_area = -(terms.intersection * by_intersection) * by_intersection;
  } else {
    const V per_joint_area = Inverse(terms.joint_area);
    by_area = -(terms.intersection * per_joint_area) * per_joint_area;
    if (mode == OverlapMode::kGiou) {
      const V per_outer_area = Inverse(terms.outer_area);
      by_area += per_outer_area;
      by_outer_area = -(terms.joint_area * per_outer_area) * per_outer_area;
    }
    by_intersection = per_joint_area - by_area;
  }
  if (UsesCentres(mode)) {
    by_distance = -Inverse(terms.diagonal);
    by_diagonal = -by_distance * terms.separation();
  }
  const V width = own.width(), height = own.height();
  V per_square{};  // Of the box's own diagonal.
  if (mode == OverlapMode::kCiou) {
    by_angle = -2 * terms.kAngleScale * terms.turn * terms.misfit_weight();
    per_square = Inverse(width * width + height * height);
  }

  const V by_size[] = {WherePositive(width, by_area * height + by_angle * (height * per_square)),
                       WherePositive(height, by_area * width - by_angle * (width * per_square))};
  const V inner[] = {terms.inner_width, terms.inner_height};
  const V outer[] = {terms.outer_width, terms.outer_height};
  const V shift[] = {terms.dx, terms.dy};
  const V own_edges[] = {own.x1, own.y1, own.x2, own.y2};
  const V other_edges[] = {other.x1, other.y1, other.x2, other.y2};
  V slopes[4];
  ROI_UNROLL for (int edge = 0; edge < 4; ++edge) {
    const int axis = edge % 2, across = 1 - axis;
    const V by_inner = WherePositive(inner[axis], by_intersection * inner[across]);
    const V by_outer =
        WherePositive(outer[axis], by_outer_area * outer[across] + 2 * (by_diagonal * outer[axis]));
    // An edge bounds either the hull or the intersection.
    const V on_hull = edge < 2 ? SlopeOfMax(other_edges[edge], own_edges[edge])
                               : SlopeOfMax(own_edges[edge], other_edges[edge]);
    const V outward = by_size[axis] + on_hull * by_outer + (1 - on_hull) * by_inner;
    slopes[edge] = (edge < 2 ? -outward : outward) + by_distance * shift[axis];
  }
  ROI_UNROLL for (int edge = 0; edge < 4; ++edge) {
    const int near = edge % 2, far = near + 2;
    V slope = slopes[edge];
    if (UsesCentres(mode)) {  // Either edge of a negative side moves both, half as far.
      slope =
          box.Edge(far) < box.Edge(near) ? (slopes[near] + slopes[far]) * LaneOf<V>(0.5) : slope;
    }
    sums[edge] += terms.joint_area == terms.joint_area ? upstream * slope : V{};
  }
}

}  // namespace roi
