// A bilinear read at any point of a map that has zeros all round it.
#pragma once

#include "cc/kernels/core/math.h"

namespace roi {

// In pixels, whose centres lie at whole numbers.
template <typename Real>
struct Point {
  int level;
  Real y, x, weight;

  ROI_HD bool has_diverged() const { return (y != y) | (x != x); }
};

// The four pixels round a point. Corner k is `k / 2` below and `k % 2` right of the first.
template <typename Real>
class Corners {
 public:
  // Only pixels in `rows` count. A point that is NaN or far off the map has none.
  ROI_HD Corners(const Point<Real>& point, Range rows, int width)
      : rows_(point.y, rows), columns_(point.x, {0, width}) {}

  ROI_HD bool Has(int k) const { return rows_.has[k / 2] & columns_.has[k % 2]; }
  ROI_HD bool any() const {
    return (rows_.has[0] | rows_.has[1]) & (columns_.has[0] | columns_.has[1]);
  }
  ROI_HD int Y(int k) const { return rows_.first + k / 2; }
  ROI_HD int X(int k) const { return columns_.first + k % 2; }

  ROI_HD Real Share(int k, Real weight) const {
    return weight * rows_.shares[k / 2] * columns_.shares[k % 2];
  }

  struct Slopes {
    Real value, by_y, by_x;
  };

  // From the values at the corners, with 0 for those that it does not have.
  ROI_HD Slopes Interpolate(const Real (&at)[4]) const {
    const Real top = columns_.Blend(at[0], at[1]), bottom = columns_.Blend(at[2], at[3]);
    return {rows_.Blend(top, bottom), bottom - top, rows_.Blend(at[1] - at[0], at[3] - at[2])};
  }

 private:
  struct Axis {
    int first;
    Real shares[2];
    bool has[2];

    ROI_HD Axis(Real position, Range pixels) {
      constexpr Real kLast = INT32_MAX - 127;                 // The last float that an int holds.
      const Real near = Min(Max(position, Real(-2)), kLast);  // NaN becomes -2.
      first = int(near);
      first -= near < first;
      shares[1] = near - first;
      shares[0] = 1 - shares[1];
      has[0] = unsigned(first) - pixels.begin < unsigned(pixels.size());
      has[1] = unsigned(first) + 1 - pixels.begin < unsigned(pixels.size());
    }

    ROI_HD Real Blend(Real near, Real far) const { return near * shares[0] + far * shares[1]; }
  };

  Axis rows_, columns_;
};

}  // namespace roi
