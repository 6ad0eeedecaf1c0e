// Points that a tensor gives: a grid, a query's points, or offsets from a convolution's taps.
#pragma once

#include "cc/kernels/core/divide.h"
#include "cc/kernels/core/limits.h"
#include "cc/kernels/geometry/bilinear.h"

namespace roi {

// The taps of a convolution. A row of the result is one tap of one output pixel.
struct ConvolutionTaps {
  Size strides, dilation, padding;
  Divisor across, down, output_width;
};

// A coordinate `c` lies at `(c + origin) * scale + shift` pixels.
struct GivenPoints {
  struct Level {
    int end;  // Of its part of a sum's points.
    double scale_y, scale_x;
  };

  // What the points of one sum share.
  template <typename Real>
  struct OfSum {
    int64_t image, first_point;
    Real shift_y, shift_x;
  };

  const void *coordinates, *weights;  // No weights means ones.
  int count;                          // In one sum.
  Level levels[kMaxLevels];
  double origin, shift;
  bool clamps, is_convolution;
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

  template <typename Real>
  struct Moving : Point<Real> {
    Real y_slope, x_slope;  // By the coordinates as given.
  };

  template <typename Real>
  ROI_HD Moving<Real> At(const OfSum<Real>& sum, int k, int level, Size size) const {
    const int64_t index = sum.first_point + k;
    const Real* given = static_cast<const Real*>(coordinates) + index * 2;
    Moving<Real> point;
    point.level = level;
    point.weight = weights ? static_cast<const Real*>(weights)[index] : 1;
    point.y_slope = levels[level].scale_y;
    point.x_slope = levels[level].scale_x;
    point.y = Place(given[y_column()], sum.shift_y, size.height, point.y_slope);
    point.x = Place(given[1 - y_column()], sum.shift_x, size.width, point.x_slope);
    return point;
  }

 private:
  // `slope` comes in as the scale.
  template <typename Real>
  ROI_HD Real Place(Real given, Real shift, int length, Real& slope) const {
    const bool stays_infinite = slope == 0 && std::fabs(given) == INFINITY;
    const Real position =
        stays_infinite ? given : Flushed((Flushed(given) + Real(origin)) * slope) + shift;
    if (!clamps) return position;
    const Real last = length - 1;
    if (position < 0 || position >= last) slope = 0;
    return Clamp<Real>(position, 0, last);
  }
};

}  // namespace roi
