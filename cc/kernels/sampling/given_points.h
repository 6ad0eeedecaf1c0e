// Points that a tensor gives: a grid, a query's points, or offsets from a convolution's taps.
#pragma once

#include "cc/kernels/common/divide.h"
#include "cc/kernels/common/limits.h"
#include "cc/kernels/sampling/corners.h"

namespace roi {

// The taps of a convolution. A row of the result is one tap of one output pixel.
struct ConvolutionTaps {
  Size strides, dilation, padding;
  Divisor across, down, output_width;
};

template <typename V>
struct MovingPoint : Point<V> {
  V y_slope, x_slope;  // By the coordinates as given.

  // The gradient by the coordinates and by the weight. `dots` are the products of the sum's
  // upstream gradient with the channels of each corner.
  ROI_HD Point<V> Gradient(const Corners<V>& corners, const V (&dots)[4]) const {
    const auto slopes = corners.Interpolate(dots);
    const auto chained = [&](V slope, V by_position) {
      return corners.any() & (slope != 0) ? this->weight * by_position * slope : V{};
    };
    return {this->level, chained(y_slope, slopes.by_y), chained(x_slope, slopes.by_x),
            slopes.value};
  }
};

// A coordinate `c` lies at `(c + origin) * scale + shift` pixels.
struct GivenPoints {
  struct Level {
    int end;  // Where this level's points end, among those of a sum.
    double scale_y, scale_x;
  };

  // What the points of one sum share.
  template <typename Real>
  struct OfSum {
    int64_t image, first_point;
    Real shift_y, shift_x;
  };

  const void *coordinates, *weights;  // No weights means ones.
  int count;                          // Points in one sum.
  Level levels[kMaxLevels];
  double origin, shift;
  ReadRule rule;
  bool is_convolution;
  ConvolutionTaps taps;
  Divisor rows_per_image;

  ROI_HD int y_column() const { return !is_convolution; }

  template <typename Real>
  ROI_HD OfSum<Real> Of(int64_t row, int64_t head, int64_t heads) const {
    const int64_t image = row / rows_per_image;
    if (!is_convolution) return {image, (row * heads + head) * count, Real(shift), Real(shift)};
    int64_t pixel = row;
    const int64_t j = DivMod(pixel, taps.across), i = DivMod(pixel, taps.down);
    int64_t y = (row - image * rows_per_image.value()) / taps.across / taps.down;
    const int64_t x = DivMod(y, taps.output_width);
    return {image, ((pixel * heads + head) * taps.down.value() + i) * taps.across.value() + j,
            Real(y * taps.strides.height + i * taps.dilation.height - taps.padding.height),
            Real(x * taps.strides.width + j * taps.dilation.width - taps.padding.width)};
  }

  // Calls `visit(k, level)` for each point of a sum.
  template <typename Visit>
  ROI_HD void ForEachPoint(Visit visit) const {
    ROI_ROLLED for (int k = 0, level = 0; k < count; ++k) {
      while (levels[level].end == k) ++level;
      visit(k, level);
    }
  }

  template <typename V>
  ROI_HD MovingPoint<V> Place(const Point<V>& given, V shift_y, V shift_x, Size size) const {
    MovingPoint<V> point;  // Braces would have g++ clear all of it with a slow `rep stos`.
    point.level = given.level, point.y = given.y, point.x = given.x, point.weight = given.weight;
    PlaceOnAxis(levels[given.level].scale_y, shift_y, size.height, point.y, point.y_slope);
    PlaceOnAxis(levels[given.level].scale_x, shift_x, size.width, point.x, point.x_slope);
    return point;
  }

  template <typename Real>
  ROI_HD MovingPoint<Real> At(const OfSum<Real>& sum, int k, int level, Size size) const {
    const int64_t index = sum.first_point + k;
    const Real* pair = static_cast<const Real*>(coordinates) + index * 2;
    const Real weight = weights ? static_cast<const Real*>(weights)[index] : 1;
    const Point<Real> given{level, pair[y_column()], pair[1 - y_column()], weight};
    return Place(given, sum.shift_y, sum.shift_x, size);
  }

 private:
  template <typename V, typename Real = LaneOf<V>>
  ROI_HD void PlaceOnAxis(LaneOf<V> scale, V shift, int length, V& at, V& slope) const {
    slope = Splat<V>(scale);
    const auto is_infinite = Abs(at) == INFINITY;  // It stays so, even with a scale of 0.
    V given = Flushed(at);
    if (rule.padding == GridPadding::kReflection) {
      // The mirrored map repeats every 4 units of the grid. Each step here is exact.
      given -= 4 * RoundToEven(given * Real(0.25));
      const auto is_mirrored = Abs(given) > 1;
      given = is_mirrored ? (given < 0 ? -2 - given : 2 - given) : given;
      slope = is_mirrored ? -slope : slope;
    }
    at = is_infinite ? at : Flushed((given + Real(origin)) * scale) + shift;
    if (rule.padding != GridPadding::kZeros) {
      // A bicubic read pads each of its pixels instead, so it still changes off the map.
      const V margin = Splat<V>(Real(rule.is_bicubic())), last = Real(length - 1) + margin;
      slope = (at < -margin) | (at >= last) ? V{} : slope;
      at = Clamp(at, -margin, last);
      // No mirror shows an infinite point.
      if (rule.padding == GridPadding::kReflection)
        at = is_infinite ? Splat<V>(Real(INFINITY)) : at;
    }
    if (rule.is_nearest()) at = RoundToEven(at), slope = V{};
  }
};

}  // namespace roi
