// A bilinear read at any point of a map that has zeros all around it. `V` is a scalar or a vector.
#pragma once

#include "cc/kernels/common/math.h"

namespace roi {

// A position in pixels, whose centres lie at whole numbers, with its weight in a sum.
template <typename V>
struct Point {
  int level;
  V y, x, weight;

  // What a sum with this point in it starts from.
  ROI_HD V fill_value() const { return (y != y) | (x != x) ? Splat<V>(NAN) : V{}; }
};

// The four pixels around a point. Corner k is `k / 2` below and `k % 2` right of the first.
template <typename V>
class Corners {
 public:
  using Mask = decltype(V{} < V{});
  using Index = IndexOf<V>;

  // Only pixels in `rows` count. A point that is NaN or far off the map has none.
  ROI_HD Corners(const Point<V>& point, Range rows, int width)
      : rows_(point.y, rows), columns_(point.x, {0, width}) {}

  // Leaves out a second row or column that has no weight, as RoIAlign does. It may be infinite.
  ROI_HD void DropZeroWeights() {
    rows_.has[1] &= rows_.weights[1] > 0;
    columns_.has[1] &= columns_.weights[1] > 0;
  }

  ROI_HD Mask Has(int k) const { return rows_.has[k / 2] & columns_.has[k % 2]; }
  ROI_HD Mask any() const {
    return (rows_.has[0] | rows_.has[1]) & (columns_.has[0] | columns_.has[1]);
  }
  ROI_HD Index Y(int k) const { return rows_.first + k / 2; }
  ROI_HD Index X(int k) const { return columns_.first + k % 2; }

  ROI_HD V Weight(int k, V weight) const {
    return Has(k) ? weight * rows_.weights[k / 2] * columns_.weights[k % 2] : V{};
  }

  struct Slopes {
    V value, by_y, by_x;
  };

  ROI_HD Slopes Interpolate(const V (&values)[4]) const {
    V at[4];
    ROI_UNROLL for (int k = 0; k < 4; ++k) at[k] = Has(k) ? values[k] : V{};
    const V top = columns_.Blend(at[0], at[1]), bottom = columns_.Blend(at[2], at[3]);
    return {rows_.Blend(top, bottom), bottom - top, rows_.Blend(at[1] - at[0], at[3] - at[2])};
  }

 private:
  struct Axis {
    Index first;
    V weights[2];
    Mask has[2];

    ROI_HD Axis(V position, Range pixels) {
      constexpr float kLast = INT32_MAX - 127;  // The last float that an int holds.
      const V near = Min(Max(position, Splat<V>(-2.f)), Splat<V>(kLast));  // NaN becomes -2.
      const Index whole = Convert<Index>(near);
      first = near < Convert<V>(whole) ? whole - 1 : whole;
      weights[1] = near - Convert<V>(first);
      weights[0] = 1 - weights[1];
      has[0] = (first >= pixels.begin) & (first < pixels.end);
      has[1] = (first + 1 >= pixels.begin) & (first + 1 < pixels.end);
    }

    ROI_HD V Blend(V near, V far) const { return near * weights[0] + far * weights[1]; }
  };

  Axis rows_, columns_;
};

}  // namespace roi
