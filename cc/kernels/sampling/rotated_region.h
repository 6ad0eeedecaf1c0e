// Places a rotated box on its map. Bins and samples lie in the box's frame, (u, v) from its centre,
// as those of an axis-aligned box of its size would.
#pragma once

#include "cc/kernels/common/geometry/angle.h"
#include "cc/kernels/common/geometry/region.h"
#include "cc/kernels/sampling/corners.h"

namespace roi {

template <typename R>
struct RotatedAxis {
  using Real = R;

  Real start, bin_length;
  int samples;

  static ROI_HD RotatedAxis Of(Real length, int bins, const Sampling& rule) {
    const Real stretched = rule.aligned ? length : Max(length, Real(rule.least_length));
    const Real bin_length = Flushed(stretched / bins);
    const int samples = rule.ratio > 0 ? rule.ratio : Max(int(std::ceil(bin_length)), 0);
    return {length * Real(-0.5), bin_length, samples};
  }

  template <typename V>
  ROI_HD V Position(V bin, V sample) const {
    return (start + bin * bin_length) + ((sample + Real(0.5)) * bin_length) / Real(samples);
  }

  // Holds the samples of a bin that lie from `lo` to `hi`. They must be over half a pixel apart.
  ROI_HD Range SamplesBetween(int bin, Real lo, Real hi) const {
    const Real first = start + bin * bin_length, per_pixel = samples / bin_length;
    const auto number = [&](Real at) { return Clamp<Real>((at - first) * per_pixel, 0, samples); };
    return {int(number(lo)), int(std::ceil(number(hi)))};
  }
};

template <typename Real>
struct RotatedRegion {
  BoxState state;
  // The rest is 0 unless the box is live.
  int level;
  int64_t image;
  Size size;
  Real y, x, weight;
  Direction<Real> direction;
  RotatedAxis<Real> rows, columns;
  bool skips_off_map;  // Whether its samples are so many, and so far apart, that few may be on the
                       // map.

  static ROI_HD RotatedRegion Of(const RegionLayout& layout, BoxFormat format, const Real* box,
                                 int64_t image) {
    const BoxState state = StateOfIndex(image, layout.images);
    if (state != BoxState::kLive) return {state};
    const Real axis_aligned[] = {0, 0, box[2], box[3]};
    RotatedRegion region{BoxState::kLive, LevelOf(layout, axis_aligned), image};
    const Real scale = layout.levels[region.level].scale, shift = layout.sampling.aligned * 0.5;
    region.direction = DirectionOf(box[4], format);
    ROI_UNROLL for (int k = 0; k < 4; ++k) {
      if (!(Abs(box[k] * scale) <= Real(kMaxScaledCoordinate))) return {BoxState::kDiverged};
    }
    if (region.direction.cos != region.direction.cos) return {BoxState::kDiverged};
    region.size = layout.levels[region.level].size;
    region.x = FlushedProduct(box[0], scale) - shift;
    region.y = FlushedProduct(box[1], scale) - shift;
    using Axis = RotatedAxis<Real>;
    region.columns = Axis::Of(FlushedProduct(box[2], scale), layout.bins.width, layout.sampling);
    region.rows = Axis::Of(FlushedProduct(box[3], scale), layout.bins.height, layout.sampling);
    const Real samples = Real(region.rows.samples) * Real(region.columns.samples);
    region.weight = 1 / Max<Real>(samples, 1);
    region.skips_off_map = layout.sampling.ratio == 0 && samples > 64;
    if (samples == 0) region.rows.samples = region.columns.samples = 0;
    return region;
  }

  // SampleRows and SampleColumns give ranges that hold all samples that are on the map, so a huge
  // box costs no more than the map does.
  ROI_HD Range SampleRows(int i) const {
    if (!skips_off_map || rows.samples == 1) return {0, rows.samples};
    const Outline map = outline();
    const Real middle = map.y * direction.cos - map.x * direction.sin;
    const Real reach = map.half_width * Abs(direction.sin) + map.half_height * Abs(direction.cos);
    return rows.SamplesBetween(i, middle - reach, middle + reach);
  }

  ROI_HD Range SampleColumns(int j, Real v) const {
    if (!skips_off_map || columns.samples == 1) return {0, columns.samples};
    const Outline map = outline();
    Real lo = -INFINITY, hi = INFINITY;
    const auto limit = [&](Real middle, Real reach, Real step) {
      if (Abs(step) < 0x1p-30f) return;
      lo = Max(lo, middle / step - reach / Abs(step));
      hi = Min(hi, middle / step + reach / Abs(step));
    };
    limit(map.x + v * direction.sin, map.half_width, direction.cos);
    limit(map.y - v * direction.cos, map.half_height, direction.sin);
    return columns.SamplesBetween(j, lo, hi);
  }

  // A sample within a pixel of the map moves onto it. Any other is 0.
  template <typename V>
  ROI_HD Point<V> PointAt(V v, V u) const {
    const auto moved = [](V at, int length) {
      const V onto = Clamp(at, V{}, Splat<V>(Real(length - 1)));
      return (at >= -1) & (at <= Real(length)) ? onto : Splat<V>(Real(-2));
    };
    return {level, moved(y + (u * direction.sin + v * direction.cos), size.height),
            moved(x + (u * direction.cos - v * direction.sin), size.width), Splat<V>(weight)};
  }

  // Where a rectangle of pixels, with all samples that weigh them, lies in the box's frame.
  struct Shadow {
    Real v, u, half_height, half_width;
  };

  ROI_HD Shadow ShadowOf(Range ys, Range xs) const {
    const Real dy = ((ys.begin - y) + (ys.end - 1 - y)) / 2,
               dx = ((xs.begin - x) + (xs.end - 1 - x)) / 2;
    const Real height = ys.size() / Real(2) + Real(0.5) + Rounding(),
               width = xs.size() / Real(2) + Real(0.5) + Rounding();
    const Real cos = Abs(direction.cos), sin = Abs(direction.sin);
    return {dy * direction.cos - dx * direction.sin, dy * direction.sin + dx * direction.cos,
            height * cos + width * sin, height * sin + width * cos};
  }

  // A bound on how far rounding moves a sample.
  ROI_HD Real Rounding() const {
    return (1 + Abs(x) + Abs(y) + Abs(rows.start) + Abs(columns.start)) * 0x1p-20f;
  }

 private:
  // The map as seen from the box's centre, with a margin for the rounding of far positions.
  struct Outline {
    Real x, y, half_width, half_height;
  };

  ROI_HD Outline outline() const {
    const Real margin = 1 + Rounding();
    const Real half_width = size.width * Real(0.5), half_height = size.height * Real(0.5);
    return {half_width - x, half_height - y, half_width + 1 + margin, half_height + 1 + margin};
  }
};

}  // namespace roi
