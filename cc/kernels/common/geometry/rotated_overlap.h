// The exact overlap of two rotated boxes. `V` is a float, a double or a CPU vector of either.
//
// 1. Work in the frame of the first box, where it is |x| <= half_width and |y| <= half_height. Only
//    the difference of the centres enters, so boxes far from the origin lose nothing.
// 2. The area of a polygon is the integral of x dy around its outline. Clamp the second box's
//    outline to the first: what lay outside now runs along the first's sides, and the clamped
//    outline encloses just the intersection. Each edge adds a term, and no vertex is sorted.
// 3. That sum moves smoothly with the corners, so edges that nearly coincide are no special case.
//    But rounding would leave a trace where boxes are apart or nested, so those are tested for.
//
// Say the first box is |x|, |y| <= 1, and the second has the corners (1, -1), (2, 0), (1, 1) and
// (0, 0). Its first two edges clamp to x = 1 and rise by 1, and add 1 each. The other two have a
// mean x of 0.5 and fall by 1, and add -0.5 each. The sum is 1, the triangle left of x = 1.
#pragma once

#include "cc/kernels/common/geometry/angle.h"
#include "cc/kernels/common/geometry/overlap.h"
#include "cc/kernels/common/tensor.h"

namespace roi {

template <typename V>
struct RotatedBox {
  template <typename W>
  using With = RotatedBox<W>;
  using Real = LaneOf<V>;
  static constexpr int kNumbers = 5;

  V x, y, half_width, half_height, cos, sin;
  V reach_x, reach_y;  // Half the sides of the axis-aligned box around it.
  V area;              // 0 unless both sides are above 0, and NaN if any number is.

  // Calls `visit` with the same field of each of the boxes.
  template <typename Visit, typename... Boxes>
  static ROI_HD void ForEachField(Visit visit, Boxes&... boxes) {
    visit(boxes.x...), visit(boxes.y...), visit(boxes.half_width...), visit(boxes.half_height...);
    visit(boxes.cos...), visit(boxes.sin...);
    visit(boxes.reach_x...), visit(boxes.reach_y...), visit(boxes.area...);
  }

  static ROI_HD RotatedBox Of(const V (&numbers)[kNumbers], OverlapRule rule) {
    const Direction<V> direction = DirectionOf(numbers[4], rule.format);
    RotatedBox box;
    box.x = ClampCoordinate(numbers[0]);
    box.y = ClampCoordinate(numbers[1]);
    box.half_width = Positive(ClampCoordinate(numbers[2])) * Real(0.5);
    box.half_height = Positive(ClampCoordinate(numbers[3])) * Real(0.5);
    box.cos = ClampCoordinate(direction.cos);
    box.sin = ClampCoordinate(direction.sin);
    box.reach_x = box.ReachAlong(box.cos, box.sin);
    box.reach_y = box.ReachAlong(box.sin, box.cos);
    box.area = box.half_width * box.half_height * 4 + (box.x + box.y + box.cos) * 0;
    return box;
  }

  // How far it reaches from its centre, in a direction that is given in its own frame.
  ROI_HD V ReachAlong(V u, V v) const { return half_width * Abs(u) + half_height * Abs(v); }

  // Edge `k` (x1, y1, x2 or y2) of this box's axis-aligned bounding box.
  ROI_HD V Edge(int k) const { return k % 2 ? y + (k - 2) * reach_y : x + (k - 1) * reach_x; }
};

// An upper bound on the intersection: that of the two axis-aligned bounding boxes. It is 0 for most
// pairs, and costs little.
template <typename V>
ROI_HD V SharedAtMost(const RotatedBox<V>& a, const RotatedBox<V>& b) {
  const auto along = [](V distance, V first, V second) {
    return Positive(Min((first + second) - Abs(distance), 2 * Min(first, second)));
  };
  return along(b.x - a.x, a.reach_x, b.reach_x) * along(b.y - a.y, a.reach_y, b.reach_y);
}

// The centre and the direction of a box in the frame of another.
template <typename V>
struct Pose {
  V x, y, cos, sin;

  ROI_HD Pose(const RotatedBox<V>& box, const RotatedBox<V>& frame) {
    const V dx = box.x - frame.x, dy = box.y - frame.y, one = Splat<V>(LaneOf<V>(1));
    x = dx * frame.cos + dy * frame.sin;
    y = dy * frame.cos - dx * frame.sin;
    cos = ClampCoordinate(box.cos * frame.cos + box.sin * frame.sin);
    sin = ClampCoordinate(box.sin * frame.cos - box.cos * frame.sin);
    // Parallel boxes are exactly so.
    cos = sin == 0 ? (cos < 0 ? -one : one) : cos;
    sin = cos == 0 ? (sin < 0 ? -one : one) : sin;
  }
};

// The mean of clamp(x, -bound, bound) as x runs from one value to another.
template <typename V>
ROI_HD V MeanOfClamped(V from, V to, V bound) {
  const V lo = Min(from, to), hi = Max(from, to);
  const V first = Clamp(lo, -bound, bound), last = Clamp(hi, -bound, bound);
  const V below = Positive(Min(hi, -bound) - lo), above = Positive(hi - Max(lo, bound));
  const V length = (below + above) + (last - first);
  const V per_length = Ratio(Splat<V>(LaneOf<V>(1)), length);
  // Relative to `first`, so that it is exact for an edge along which x does not change.
  return first + (last - first) * (((last - first) * LaneOf<V>(0.5) + above) * per_length);
}

// The area of the intersection, by steps 2 and 3 at the top of this file.
template <typename V>
ROI_OUT_OF_LINE V Clip(const RotatedBox<V>& a, const RotatedBox<V>& b) {
  const Pose<V> pose(b, a), reverse(a, b);
  const V ux = b.half_width * pose.cos, uy = b.half_width * pose.sin;
  const V vx = b.half_height * -pose.sin, vy = b.half_height * pose.cos;
  const V xs[] = {pose.x - (ux + vx), pose.x + (ux - vx), pose.x + (ux + vx), pose.x - (ux - vx)};
  const V ys[] = {pose.y - (uy + vy), pose.y + (uy - vy), pose.y + (uy + vy), pose.y - (uy - vy)};
  // dx / dy. A level edge adds nothing, whatever its slope is taken to be.
  const V slopes[] = {pose.cos / (pose.sin == 0 ? pose.cos : pose.sin),
                      -pose.sin / (pose.cos == 0 ? pose.sin : pose.cos)};
  V sum{};
  ROI_UNROLL for (int k = 0; k < 4; ++k) {
    const int next = (k + 1) % 4;
    const V from = Clamp(ys[k], -a.half_height, a.half_height);
    const V to = Clamp(ys[next], -a.half_height, a.half_height);
    sum += (to - from) * MeanOfClamped(xs[k] + (from - ys[k]) * slopes[k % 2],
                                       xs[next] + (to - ys[next]) * slopes[k % 2], a.half_width);
  }

  // How far the nearest and the farthest corner of a box lie beyond the sides of the frame.
  V gap = Splat<V>(LaneOf<V>(-1)), overhang = -gap;
  const auto measure = [&](const Pose<V>& at, const RotatedBox<V>& box,
                           const RotatedBox<V>& frame) {
    const V beyond_x = Abs(at.x) - frame.half_width, reach_x = box.ReachAlong(at.cos, at.sin);
    const V beyond_y = Abs(at.y) - frame.half_height, reach_y = box.ReachAlong(at.sin, at.cos);
    gap = Max(gap, Max(beyond_x - reach_x, beyond_y - reach_y));
    overhang = Min(overhang, Max(beyond_x + reach_x, beyond_y + reach_y));
  };
  measure(pose, b, a);
  measure(reverse, a, b);
  const V lesser = Min(a.area, b.area);
  return gap >= 0 ? V{} : overhang <= 0 ? lesser : Clamp(sum, V{}, Min(SharedAtMost(a, b), lesser));
}

template <typename V>
ROI_HD V IntersectionOf(const RotatedBox<V>& a, const RotatedBox<V>& b) {
  const auto is_near = SharedAtMost(a, b) > 0;
  if (!Any(is_near)) return V{};
  const V clipped = Clip(a, b);
  return is_near ? clipped : V{};
}

// The axis-aligned box around both, with the centre of the first at the origin.
template <typename V>
struct RotatedHull {
  V shift[2], sides[2];  // From the first centre to the second; and of the hull.
  V distance, diagonal;  // Squared.

  ROI_HD RotatedHull(const RotatedBox<V>& a, const RotatedBox<V>& b)
      : shift{b.x - a.x, b.y - a.y},
        sides{Max(a.reach_x, b.reach_x + shift[0]) + Max(a.reach_x, b.reach_x - shift[0]),
              Max(a.reach_y, b.reach_y + shift[1]) + Max(a.reach_y, b.reach_y - shift[1])},
        distance(shift[0] * shift[0] + shift[1] * shift[1]),
        diagonal(sides[0] * sides[0] + sides[1] * sides[1]) {}

  ROI_HD V separation() const { return Ratio(distance, diagonal); }
};

// Adding the difference last keeps the union from rounding below the intersection.
template <typename V>
ROI_HD V UnionOf(const RotatedBox<V>& a, const RotatedBox<V>& b, V intersection) {
  return a.area + (b.area - intersection);
}

// Rounding depends on the order of the boxes, so a decision must use one order on every device.
template <typename V>
ROI_HD V Overlap(const RotatedBox<V>& a, const RotatedBox<V>& b,
                 OverlapMode mode = OverlapMode::kIou) {
  const V intersection = IntersectionOf(a, b);
  if (mode == OverlapMode::kIof) return Ratio(intersection, a.area + 0 * b.area);
  const V iou = Ratio(intersection, UnionOf(a, b, intersection));
  return mode == OverlapMode::kIou ? iou : iou - RotatedHull<V>(a, b).separation();
}

// Calls `body` with a value of the type that such boxes are read into.
template <typename Body>
void WithBoxOf(DType type, BoxFormat format, Body body) {
  WithBoxType(type, [&](auto real) {
    format.is_rotated ? body(RotatedBox<decltype(real)>{}) : body(Box<decltype(real)>{});
  });
}

}  // namespace roi
