// Rotated boxes on the tiles of cuda_tiles.h: what they overload, and their bins' weights.
#pragma once

#include "cc/kernels/roi/cuda_bin_gradient.h"
#include "cc/kernels/sampling/op.h"

namespace roi {

template <typename Real>
struct Placed<RotatedAxis<Real>> {
  static __device__ RotatedRegion<Real> Of(const RoiArgs& args, int64_t box) {
    return static_cast<const RotatedRegion<Real>*>(args.rotated_regions)[box];
  }
};

template <typename Real>
__device__ Footprint FootprintOf(const RotatedRegion<Real>& region, Size bins) {
  if (region.rows.samples == 0) return {};
  // A box that got the least length does not lie round its centre, so this takes the farther end.
  const auto far = [](RotatedAxis<Real> axis, int count) {
    return Max(Abs(axis.start), Abs(axis.start + count * axis.bin_length));
  };
  const Real v = far(region.rows, bins.height), u = far(region.columns, bins.width);
  const Real cos = Abs(region.direction.cos), sin = Abs(region.direction.sin);
  const auto pixels = [&](Real centre, Real reach, int length) {
    reach += 2 + region.Rounding();
    return Range{int(centre - reach), int(centre + reach)} & Range{0, length};
  };
  return {region.image, region.level, pixels(region.y, v * cos + u * sin, region.size.height),
          pixels(region.x, v * sin + u * cos, region.size.width)};
}

// Those of `count` pieces of an axis that come within `reach` of `middle`. Piece k lies from
// `position(k)` to `position(k + length)`.
template <typename Real, typename Position>
__device__ Range PiecesNear(const RotatedAxis<Real>& axis, int count, int length, Real middle,
                            Real reach, Position position) {
  const auto beyond = [&](int k) {
    return axis.bin_length < 0 ? middle - position(k) : position(k) - middle;
  };
  return {FirstWhere(count, [&](int k) { return beyond(k + length) >= -reach; }),
          FirstWhere(count, [&](int k) { return beyond(k) > reach; })};
}

template <typename Real>
__device__ BinGrid BinsOn(const RotatedRegion<Real>& region, Size bins, Range rows, Range columns) {
  const auto near = [](const RotatedAxis<Real>& axis, int count, Real middle, Real reach) {
    return PiecesNear(axis, count, 1, middle, reach,
                      [&](int p) { return axis.start + p * axis.bin_length; });
  };
  const auto shadow = region.ShadowOf(rows, columns);
  return {near(region.rows, bins.height, shadow.v, shadow.half_height),
          near(region.columns, bins.width, shadow.u, shadow.half_width)};
}

template <typename Real>
struct alignas(16) MeanGradient<RotatedAxis<Real>> {
  static constexpr bool kNeedsArgmax = false, kBoundByArithmetic = true;

  Real weights[kTilePixels];

  __device__ unsigned Set(const RotatedRegion<Real>& region, int i, int j, const Tile& tile) {
    const auto near = [](const RotatedAxis<Real>& axis, Real bin, Real middle, Real reach) {
      return PiecesNear(axis, axis.samples, 0, middle, reach,
                        [&](int k) { return axis.Position(bin, Real(k)); });
    };
    const auto shadow = region.ShadowOf(tile.rows, tile.columns);
    const Range ks = near(region.rows, i, shadow.v, shadow.half_height);
    const Range ls = near(region.columns, j, shadow.u, shadow.half_width);
    double sums[kTilePixels] = {};  // A pixel may get 65,536 samples.
    ROI_ROLLED for (int k = ks.begin; k < ks.end; ++k) {
      const Real v = region.rows.Position(Real(i), Real(k));
      ROI_ROLLED for (int l = ls.begin; l < ls.end; ++l) {
        const Point<Real> at = region.PointAt(v, region.columns.Position(Real(j), Real(l)));
        const Corners<Real> corners(at, tile.rows, tile.columns.end);
        ROI_UNROLL for (int c = 0; c < 4; ++c) {
          if (!corners.Has(c) || corners.X(c) < tile.columns.begin) continue;
          const int row = corners.Y(c) - tile.rows.begin,
                    column = corners.X(c) - tile.columns.begin;
          sums[row * kTileSide + column] += corners.Weight(c, at.weight);
        }
      }
    }
    unsigned reached = 0;
    ROI_ROLLED for (int p = 0; p < kTilePixels; ++p) reached |= ((weights[p] = sums[p]) > 0)
                                                                << p / kTileSide;
    return reached;
  }

  template <typename Pack>
  ROI_HD void AddTo(Pack* sums, TileRow at, const Pack& upstream,
                    const typename Pack::Indices&) const {
    ROI_UNROLL for (int k = 0; k < kTileSide; ++k) {
      if (const Real weight = weights[at.row * kTileSide + k]; weight > 0)
        sums[k].AddScaled(weight, upstream);
    }
  }
};

// Calls `body` with values of the feature type, the axis type and the gradient of a bin.
template <typename Body>
void WithBinGradient(const RoiArgs& args, Body body) {
  WithRoiTypes(args, [&](auto element, auto axis) {
    using Rotated = RotatedAxis<typename decltype(axis)::Real>;
    if (args.rotated_regions) return body(element, Rotated{}, MeanGradient<Rotated>{});
    args.reduction == Reduction::kMean ? body(element, axis, MeanGradient<decltype(axis)>{})
                                       : body(element, axis, MaximumGradient<decltype(axis)>{});
  });
}

}  // namespace roi
