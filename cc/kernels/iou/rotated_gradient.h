// The gradient of the overlap of two rotated boxes.
//
// As an edge of a box moves outwards, the intersection grows by the length of that edge that lies
// in the other box. So the gradient needs only where each edge enters and leaves it.
#pragma once

#include "cc/kernels/common/geometry/rotated_overlap.h"
#include "cc/kernels/iou/overlap_gradient.h"

namespace roi {

// The part of an edge that is within some bounds, measured from the edge's middle.
template <typename V>
struct Stretch {
  V from, to, share;

  // Keeps what has |middle + t * step| <= bound. An edge that lies along a bound counts half.
  ROI_HD void Limit(V middle, V step, V bound) {
    const V per_step = 1 / (step == 0 ? Splat<V>(LaneOf<V>(1)) : step);
    const V one_end = (-bound - middle) * per_step, other_end = (bound - middle) * per_step;
    from = step == 0 ? from : Max(from, Min(one_end, other_end));
    to = step == 0 ? to : Min(to, Max(one_end, other_end));
    share = step == 0 ? SlopeOfMax(bound, Abs(middle)) : share;
  }

  ROI_HD V length() const { return Positive(to - from) * share; }
};

template <typename V>
ROI_HD V SignOf(V value) {
  return 2 * SlopeOfMax(value, V{}) - 1;
}

// Adds the gradient of the intersection by the five numbers of `own`, with its angle in clockwise
// radians.
template <typename V>
ROI_OUT_OF_LINE void AddIntersectionSlopes(const RotatedBox<V>& own, const RotatedBox<V>& other,
                                           V factor, V (&slopes)[5]) {
  using Real = LaneOf<V>;
  const Pose<V> pose(own, other);
  V normal_x = pose.cos, normal_y = pose.sin, lengths[4];
  ROI_UNROLL for (int edge = 0; edge < 4; ++edge) {
    const V out = edge % 2 ? own.half_height : own.half_width;
    const V half = edge % 2 ? own.half_width : own.half_height;
    Stretch<V> inside{-half, half, Splat<V>(Real(1))};
    inside.Limit(pose.x + out * normal_x, -normal_y, other.half_width);
    inside.Limit(pose.y + out * normal_y, normal_x, other.half_height);
    lengths[edge] = inside.length() * factor;
    slopes[4] -= WherePositive(inside.length(), lengths[edge] * ((inside.from + inside.to) / 2));
    const V next_x = -normal_y;
    normal_y = normal_x;
    normal_x = next_x;
  }
  const V along = lengths[0] - lengths[2], across = lengths[1] - lengths[3];
  slopes[0] += along * own.cos - across * own.sin;
  slopes[1] += along * own.sin + across * own.cos;
  slopes[2] += (lengths[0] + lengths[2]) / 2;
  slopes[3] += (lengths[1] + lengths[3]) / 2;
}

// Adds the gradient of minus DIoU's penalty for the distance between the centres.
template <typename V>
ROI_HD void AddSeparationSlopes(const RotatedBox<V>& own, const RotatedBox<V>& other,
                                V (&slopes)[5]) {
  const RotatedHull<V> hull(own, other);
  const V per_diagonal = Inverse(hull.diagonal);
  V by_reach[2];
  ROI_UNROLL for (int axis = 0; axis < 2; ++axis) {
    const V reach = axis ? own.reach_y : own.reach_x, rival = axis ? other.reach_y : other.reach_x;
    const V by_side = 2 * (hull.sides[axis] * per_diagonal) * hull.separation();
    const V far = SlopeOfMax(reach, rival + hull.shift[axis]);
    const V near = SlopeOfMax(reach, rival - hull.shift[axis]);
    slopes[axis] += 2 * (hull.shift[axis] * per_diagonal) + by_side * (far - near);
    by_reach[axis] = by_side * (far + near);
  }
  const V cos = Abs(own.cos), sin = Abs(own.sin);
  const V cos_slope = -SignOf(own.cos) * own.sin, sin_slope = SignOf(own.sin) * own.cos;
  slopes[2] += WherePositive(own.half_width, (by_reach[0] * cos + by_reach[1] * sin) / 2);
  slopes[3] += WherePositive(own.half_height, (by_reach[0] * sin + by_reach[1] * cos) / 2);
  slopes[4] += by_reach[0] * (own.half_width * cos_slope + own.half_height * sin_slope) +
               by_reach[1] * (own.half_width * sin_slope + own.half_height * cos_slope);
}

// AddOverlapGradient of overlap_gradient.h, by the five numbers of the rotated box `own`.
template <typename V>
ROI_HD void AddOverlapGradient(const RotatedBox<V>& own, const RotatedBox<V>& other, bool is_first,
                               OverlapRule rule, V upstream, V* sums) {
  const V intersection = IntersectionOf(own, other), joint_area = UnionOf(own, other, intersection);
  V slopes[5] = {};
  if (Any(intersection > 0)) {
    const bool is_iof = rule.mode == OverlapMode::kIof;
    const V per_area = Inverse(!is_iof ? joint_area : is_first ? own.area : other.area);
    const V by_area = is_iof && !is_first ? V{} : -(intersection * per_area) * per_area;
    const V by_intersection = is_iof ? per_area : per_area - by_area;
    slopes[2] = by_area * (2 * own.half_height);
    slopes[3] = by_area * (2 * own.half_width);
    AddIntersectionSlopes(own, other, WherePositive(intersection, by_intersection), slopes);
  }
  if (rule.mode == OverlapMode::kDiou) AddSeparationSlopes(own, other, slopes);
  slopes[4] *= LaneOf<V>(rule.format.angle_unit());
  ROI_UNROLL for (int k = 0; k < 5; ++k) {
    sums[k] += joint_area == joint_area ? upstream * slopes[k] : V{};
  }
}

}  // namespace roi
