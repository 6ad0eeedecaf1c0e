// The gradient of RoIAlign by a box's coordinates, for CPU and GPU alike.
#pragma once

#include "cc/kernels/common/geometry/region.h"
#include "cc/kernels/common/long_sum.h"

namespace roi {

// Adds to `sums` the gradient of the mean of bin (i, j) by the box's x1, y1, x2 and y2, in pixels
// of the map. `difference(y, x, y_next, x_next)` is the upstream gradient of the bin times the step
// from the one pixel to the other, summed over channels.
template <typename Real, typename Difference>
ROI_HD void AddBoxGradient(const Region<SampledAxis<Real>>& region, int i, int j,
                           Difference difference, Compensated<Real>* sums) {
  const SampledBin<Real> rows = region.rows[i], columns = region.columns[j];
  region.columns.ForEachSlope(j, [&](int x, Real by_lo, Real by_hi) {
    Compensated<Real> slope;
    rows.ForEachTap([&](int y, Real weight) { slope += weight * difference(y, x, y, x + 1); });
    sums[0] += slope.total * by_lo;
    sums[2] += slope.total * by_hi;
  });
  region.rows.ForEachSlope(i, [&](int y, Real by_lo, Real by_hi) {
    Compensated<Real> slope;
    columns.ForEachTap([&](int x, Real weight) { slope += weight * difference(y, x, y + 1, x); });
    sums[1] += slope.total * by_lo;
    sums[3] += slope.total * by_hi;
  });
}

}  // namespace roi
