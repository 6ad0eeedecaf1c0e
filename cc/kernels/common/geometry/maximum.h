// The maximum over a bin's cells or samples, which are its candidates. An argmax is a candidate's
// index. One that names no candidate of its bin selects nothing, so any argmax is safe.
#pragma once

#include "cc/kernels/common/geometry/cells.h"
#include "cc/kernels/common/geometry/samples.h"
#include "cc/kernels/common/half.h"

namespace roi {

// Some channels of one map.
template <typename T>
struct MapView {
  T* data;
  int64_t row_stride, pixel_stride;

  ROI_HD T* At(int y, int x) const { return data + y * row_stride + x * pixel_stride; }
  ROI_HD MapView operator+(int64_t offset) const {
    return {data + offset, row_stride, pixel_stride};
  }
};

// A cell's index is y * W + x.
template <typename R>
struct CellCandidates {
  using Real = R;

  CellBin<Real> rows, columns;
  int map_width;

  ROI_HD bool empty() const { return rows.cells.empty() || columns.cells.empty(); }
  ROI_HD int first() const { return rows.cells.begin * map_width + columns.cells.begin; }

  // Calls `visit(index, value)` in row-major order.
  template <typename Pack, typename T, typename Visit>
  ROI_HD void ForEachValue(MapView<const T> map, Visit visit) const {
    for (int y = rows.cells.begin; y < rows.cells.end; ++y) {
      for (int x = columns.cells.begin; x < columns.cells.end; ++x) {
        visit(y * map_width + x, Pack::Load(map.At(y, x)));
      }
    }
  }

  // Calls `visit(index, y, x, weight)` for each pixel within `ys` and `xs` that a candidate reads.
  template <typename Visit>
  ROI_HD void ForEachRead(Range ys, Range xs, Visit visit) const {
    ys = ys & rows.cells;
    xs = xs & columns.cells;
    for (int y = ys.begin; y < ys.end; ++y) {
      for (int x = xs.begin; x < xs.end; ++x) visit(y * map_width + x, y, x, Real(1));
    }
  }
};

// The samples on the map are numbered in row-major order. Those off the map are all -1.
template <typename R>
struct SampleCandidates {
  using Real = R;

  SampledBin<Real> rows, columns;

  ROI_HD bool empty() const { return rows.inside.empty() || columns.inside.empty(); }
  ROI_HD int first() const { return 0; }

  ROI_HD int IndexOf(int ky, int kx) const {
    return unsigned(ky - rows.inside.begin) * columns.inside.size() + (kx - columns.inside.begin);
  }

  template <typename Pack, typename T, typename Visit>
  ROI_HD void ForEachValue(MapView<const T> map, Visit visit) const {
    // One zero stands for each run of samples off the map, in its place in case of a tie.
    if (rows.inside.begin > 0 || columns.inside.begin > 0) visit(-1, Pack{});
    for (int ky = rows.inside.begin; ky < rows.inside.end; ++ky) {
      const Sample<Real> y = rows[ky];
      for (int kx = columns.inside.begin; kx < columns.inside.end; ++kx) {
        const Sample<Real> x = columns[kx];
        const Real top = 1 - y.fraction, left = 1 - x.fraction;
        visit(IndexOf(ky, kx), Pack::Load(map.At(y.lo, x.lo)) * (top * left) +
                                   Pack::Load(map.At(y.lo, x.hi)) * (top * x.fraction) +
                                   Pack::Load(map.At(y.hi, x.lo)) * (y.fraction * left) +
                                   Pack::Load(map.At(y.hi, x.hi)) * (y.fraction * x.fraction));
      }
      if (columns.inside.end < columns.samples) visit(-1, Pack{});
    }
    if (rows.inside.end < rows.samples) visit(-1, Pack{});
  }

  template <typename Visit>
  ROI_HD void ForEachRead(Range ys, Range xs, Visit visit) const {
    for (int ky = rows.inside.begin; ky < rows.inside.end; ++ky) {
      const Sample<Real> y = rows[ky];
      if (!ys.Contains(y.lo) && !ys.Contains(y.hi)) continue;
      for (int kx = columns.inside.begin; kx < columns.inside.end; ++kx) {
        const Sample<Real> x = columns[kx];
        ROI_ROLLED for (int corner = 0; corner < 4; ++corner) {
          const bool lower = corner / 2, right = corner % 2;
          const int row = lower ? y.hi : y.lo, column = right ? x.hi : x.lo;
          const Real weight =
              (lower ? y.fraction : 1 - y.fraction) * (right ? x.fraction : 1 - x.fraction);
          if (weight > 0 && ys.Contains(row) && xs.Contains(column)) {
            visit(IndexOf(ky, kx), row, column, weight);
          }
        }
      }
    }
  }
};

template <typename Real>
ROI_HD CellCandidates<Real> CandidatesOf(CellBin<Real> rows, CellBin<Real> columns, int map_width) {
  return {rows, columns, map_width};
}

template <typename Real>
ROI_HD SampleCandidates<Real> CandidatesOf(SampledBin<Real> rows, SampledBin<Real> columns, int) {
  return {rows, columns};
}

enum class Reduction {
  kMean,
  kMax,
  kMaxAndArgmax,
  kAtArgmax,  // The candidates that a given argmax names: the gradient of a maximum's gradient.
};

template <typename T>
struct MaximumBuffers {
  const int32_t* given_argmax;
  ResultOf<T>* values;
  int32_t* argmax;
  bool non_temporal;
};

// Reduces one pack of channels. `winners` is an input of kAtArgmax, and a result of kMaxAndArgmax.
template <Reduction reduction, typename Pack, typename Candidates, typename T>
ROI_HD Pack MaximumOfBin(const Candidates& candidates, MapView<const T> map,
                         typename Pack::Indices& winners) {
  static_assert(reduction != Reduction::kMean);
  const bool empty = candidates.empty();
  Pack best = Pack::Fill(empty || reduction == Reduction::kAtArgmax ? 0 : -INFINITY);
  if constexpr (reduction != Reduction::kAtArgmax)
    winners = Pack::Indices::Fill(empty ? -1 : candidates.first());
  if (!empty) {
    candidates.template ForEachValue<Pack>(map, [&](int index, const Pack& value) {
      if (reduction == Reduction::kMax) best.KeepGreater(value);
      if (reduction == Reduction::kMaxAndArgmax) best.KeepGreater(value, index, winners);
      if (reduction == Reduction::kAtArgmax) best = best + value.WonBy(index, winners);
    });
  }
  return best;
}

// The same, into element `at` of the buffers.
template <Reduction reduction, typename Pack, typename Candidates, typename T>
ROI_HD void TakeMaximum(const Candidates& candidates, MapView<const T> map,
                        MaximumBuffers<T> buffers, int64_t at) {
  typename Pack::Indices winners;
  if constexpr (reduction == Reduction::kAtArgmax)
    winners = Pack::Indices::Load(buffers.given_argmax + at);
  // Not const, with which g++ keeps the pack in memory and not in registers.
  Pack best = MaximumOfBin<reduction, Pack>(candidates, map, winners);
  best.Store(buffers.values + at, buffers.non_temporal);
  if (reduction == Reduction::kMaxAndArgmax)
    winners.Store(buffers.argmax + at, buffers.non_temporal);
}

// Calls `body` with a constant that equals `reduction`.
template <typename Body>
void WithReduction(Reduction reduction, Body body) {
  using R = Reduction;
  if (reduction == R::kMean) body(std::integral_constant<R, R::kMean>{});
  if (reduction == R::kMax) body(std::integral_constant<R, R::kMax>{});
  if (reduction == R::kMaxAndArgmax) body(std::integral_constant<R, R::kMaxAndArgmax>{});
  if (reduction == R::kAtArgmax) body(std::integral_constant<R, R::kAtArgmax>{});
}

}  // namespace roi
