// What one bin's gradient passes back to the pixels of one tile. One thread works it out, and all
// use it.
//
// `Set` returns a bit for each row of the tile that may get something. `AddTo` adds to the sums of
// one such row. It leaves alone the pixels that the bin did not read, even if `upstream` is
// infinite.
#pragma once

#include "cc/kernels/roi/cuda_tiles.h"

namespace roi {

// A thread's row of a tile.
struct TileRow {
  int row;  // Within the tile.
  int y, x, map_width;
};

ROI_HD unsigned RowsWithin(Range ys, const Tile& tile) {
  const Range rows = ys & tile.rows;
  return rows.empty() ? 0 : ((1u << rows.size()) - 1) << (rows.begin - tile.rows.begin);
}

template <typename Axis>
struct alignas(16) MeanGradient {
  using Real = typename Axis::Real;
  static constexpr bool kNeedsArgmax = false, kBoundByArithmetic = false;

  Real rows[kTileSide], columns[kTileSide];

  __device__ unsigned Set(const Region<Axis>& region, int i, int j, const Tile& tile) {
    region.rows[i].WeighPixels(tile.rows.begin, rows);
    region.columns[j].WeighPixels(tile.columns.begin, columns);
    unsigned reached = 0;
    ROI_UNROLL for (int row = 0; row < kTileSide; ++row) reached |= (rows[row] > 0) << row;
    return reached;
  }

  template <typename Pack>
  ROI_HD void AddTo(Pack* sums, TileRow at, const Pack& upstream,
                    const typename Pack::Indices&) const {
    ROI_UNROLL for (int k = 0; k < kTileSide; ++k) {
      const Real weight = rows[at.row] * columns[k];
      if (weight > 0) sums[k].AddScaled(weight, upstream);
    }
  }
};

template <typename Axis>
struct MaximumGradient;

template <typename Real>
struct MaximumGradient<CellAxis<Real>> {
  static constexpr bool kNeedsArgmax = true, kBoundByArithmetic = false;

  Range columns;  // Within the tile.

  __device__ unsigned Set(const Region<CellAxis<Real>>& region, int i, int j, const Tile& tile) {
    const Range xs = region.columns.Reach(j) & tile.columns;
    columns = {xs.begin - tile.columns.begin, xs.end - tile.columns.begin};
    return RowsWithin(region.rows.Reach(i), tile);
  }

  template <typename Pack>
  ROI_HD void AddTo(Pack* sums, TileRow at, const Pack& upstream,
                    const typename Pack::Indices& winners) const {
    ROI_UNROLL for (int k = 0; k < kTileSide; ++k) {
      if (!columns.Contains(k)) continue;
      sums[k] = sums[k] + upstream.WonBy(at.y * at.map_width + at.x + k, winners);
    }
  }
};

// Each channel goes straight to the sample that won it, however many the bin has.
template <typename Real>
struct MaximumGradient<SampledAxis<Real>> {
  static constexpr bool kNeedsArgmax = true, kBoundByArithmetic = true;

  SampledBin<Real> rows, columns;

  __device__ unsigned Set(const Region<SampledAxis<Real>>& region, int i, int j, const Tile& tile) {
    rows = region.rows[i];
    columns = region.columns[j];
    return columns.inside.empty() ? 0 : RowsWithin(region.rows.Reach(i), tile);
  }

  template <typename Pack>
  ROI_HD void AddTo(Pack* sums, TileRow at, const Pack& upstream,
                    const typename Pack::Indices& winners) const {
    ROI_UNROLL for (int u = 0; u < Pack::kUnits; ++u) {
      int ky = winners.unit[u];
      if (ky < 0) continue;
      const int kx = DivMod(ky, columns.inside.size());
      if (ky >= rows.inside.size()) continue;
      const Real by_row = rows[rows.inside.begin + ky].WeightOf(at.y);
      const Sample<Real> column = columns[columns.inside.begin + kx];
      ROI_UNROLL for (int k = 0; k < kTileSide; ++k) {
        const Real weight = by_row * column.WeightOf(at.x, k);
        if (weight > 0) sums[k].unit[u] = std::fma(weight, upstream.unit[u], sums[k].unit[u]);
      }
    }
  }
};

}  // namespace roi
