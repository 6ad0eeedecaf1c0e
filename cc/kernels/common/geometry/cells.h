// RoIPool's geometry along one axis: bins of whole pixels.
#pragma once

#include "cc/kernels/common/math.h"

namespace roi {

template <typename R>
struct CellBin {
  using Real = R;

  Range cells;

  // Calls `tap(pixel, weight)` for the mean of the cells.
  template <typename Tap>
  ROI_HD void ForEachTap(Tap tap) const {
    if (cells.empty()) return;
    const Real mean_weight = Real(1) / cells.size();
    for (int pixel = cells.begin; pixel < cells.end; ++pixel) tap(pixel, mean_weight);
  }

  // The weights of those taps on `count` pixels from `first` on.
  template <int count>
  ROI_HD void WeighPixels(int first, Real (&weights)[count]) const {
    const Real mean_weight = Real(1) / Max(cells.size(), 1);
    ROI_UNROLL for (int k = 0; k < count; ++k) {
      weights[k] = cells.begin - first <= k && k < cells.end - first ? mean_weight : 0;
    }
  }
};

enum class Rounding { kNone, kBeforeScaling, kAfterScaling, kAfterScalingToEven };

// How a system turns a box into cells.
struct Convention {
  Rounding rounding;
  int end_extra;  // Added to the rounded end: 1 where the end pixel counts.
  double least_length;
  int unread_edge;  // Last rows and columns of the map that no bin covers.
};

template <typename R>
struct CellAxis {
  using Real = R;
  using Bin = CellBin<Real>;
  using Rule = Convention;

  Real start, bin_length;
  int origin;  // A whole-number start is added after rounding, where it cannot move an edge.
  int bins, limit;

  static ROI_HD CellAxis Of(Real lo, Real hi, Real scale, int bins, int map_size,
                            const Convention& rule) {
    const bool round_first = rule.rounding == Rounding::kBeforeScaling;
    const bool whole = !round_first && rule.rounding != Rounding::kNone;
    const auto edge = [&](Real value, int extra) {
      if (round_first) return (std::round(value) + extra) * scale;
      if (!whole) return FlushedProduct(value, scale);
      const bool to_even = rule.rounding == Rounding::kAfterScalingToEven;
      return (to_even ? std::rint(value * scale) : std::round(value * scale)) + extra;
    };
    const Real start = edge(lo, 0);
    const Real length = Max(edge(hi, rule.end_extra) - start, Real(rule.least_length));
    return {whole ? 0 : start, length / bins, whole ? static_cast<int>(start) : 0, bins,
            Max(map_size - rule.unread_edge, 0)};
  }

  ROI_HD Range Reach(int p) const {
    const int begin = origin + static_cast<int>(std::floor(p * bin_length + start));
    const int end = origin + static_cast<int>(std::ceil((p + 1) * bin_length + start));
    return {Clamp(begin, 0, limit), Clamp(end, 0, limit)};
  }

  ROI_HD Bin operator[](int p) const { return {Reach(p)}; }

  ROI_HD bool rises() const { return true; }
};

}  // namespace roi
