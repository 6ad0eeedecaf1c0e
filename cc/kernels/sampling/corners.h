// The pixels that a read at any point of a map weighs. `V` is a scalar or a vector.
//
// All reads come in blocks of 2 x 2 pixels. A bilinear read is one block, and a bicubic read four.
#pragma once

#include "cc/kernels/common/math.h"

namespace roi {

enum class Interpolation { kBilinear, kNearest, kBicubic };
enum class GridPadding { kZeros, kBorder, kReflection };

// How grid_sample reads. The other ops have the first choice of each.
struct ReadRule {
  Interpolation mode;
  GridPadding padding;
  bool align_corners;

  ROI_HD bool is_nearest() const { return mode == Interpolation::kNearest; }
  ROI_HD bool is_bicubic() const { return mode == Interpolation::kBicubic; }
  ROI_HD int blocks() const { return is_bicubic() ? 4 : 1; }
};

// A position in pixels, whose centres lie at whole numbers, with its weight in a sum.
template <typename V>
struct Point {
  int level;
  V y, x, weight;
  int block = 0;  // Of a bicubic read, in row-major order.

  // For the gradients of the blocks of one read.
  ROI_HD void operator+=(const Point& other) { y += other.y, x += other.x, weight += other.weight; }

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

  // One block of a bicubic read.
  ROI_HD Corners(const Point<V>& point, Range rows, Size size, const ReadRule& rule)
      : rows_(point.y, point.block / 2, rows, size.height, rule),
        columns_(point.x, point.block % 2, {0, size.width}, size.width, rule) {}

  // Leaves out a second row or column that has no weight, as RoIAlign does. It may be infinite.
  ROI_HD void DropZeroWeights() {
    rows_.has[1] &= rows_.weights[1] > 0;
    columns_.has[1] &= columns_.weights[1] > 0;
  }

  ROI_HD Mask Has(int k) const { return rows_.has[k / 2] & columns_.has[k % 2]; }
  ROI_HD Mask any() const {
    return (rows_.has[0] | rows_.has[1]) & (columns_.has[0] | columns_.has[1]);
  }
  ROI_HD Index Y(int k) const { return rows_.pixels[k / 2]; }
  ROI_HD Index X(int k) const { return columns_.pixels[k % 2]; }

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
    return {rows_.Blend(top, bottom), rows_.Slope(top, bottom),
            rows_.Blend(columns_.Slope(at[0], at[1]), columns_.Slope(at[2], at[3]))};
  }

 private:
  struct Axis {
    Index pixels[2];
    V weights[2], slopes[2];  // A slope is the derivative of a weight by the position.
    Mask has[2];

    ROI_HD Axis(V position, Range range) : slopes{Splat<V>(-1.f), Splat<V>(1.f)} {
      weights[1] = Split(position, -2, pixels[0]);
      weights[0] = 1 - weights[1];
      pixels[1] = pixels[0] + 1;
      Find(range);
    }

    // The two pixels before the position, or with `half` the two after it, under Keys's kernel with
    // a = -0.75. The padding applies to each pixel. The position is at most two pixels off the map.
    ROI_HD Axis(V position, int half, Range range, int length, const ReadRule& rule) {
      Index before;
      const V fraction = Split(position, -4, before);
      const V t = half ? 1 - fraction : fraction;  // The distance of the nearer pixel.
      const V near = (1.25f * t - 2.25f) * t * t + 1, far = -0.75f * t * (1 - t) * (1 - t);
      const V near_slope = (3.75f * t - 4.5f) * t, far_slope = 0.75f * (1 - t) * (3 * t - 1);
      weights[0] = half ? near : far, weights[1] = half ? far : near;
      slopes[0] = half ? -near_slope : far_slope, slopes[1] = half ? -far_slope : near_slope;
      // The padding is worked out in floats, as g++ 12 cannot choose among 64-bit integers in SSE2.
      const V last = Splat<V>(LaneOf<V>(length - 1));
      const float gap = !rule.align_corners;  // Whether a mirror repeats the pixel at the edge.
      ROI_UNROLL for (int k = 0; k < 2; ++k) {
        V pixel = Convert<V>(before) + float(2 * half + k - 1);
        if (rule.padding == GridPadding::kReflection) {
          pixel = Max(Min(pixel, (last - pixel) + (last + gap)), -pixel - gap);
        }
        if (rule.padding != GridPadding::kZeros) pixel = Clamp(pixel, V{}, last);
        pixels[k] = Convert<Index>(Abs(position) < INFINITY ? pixel : Splat<V>(-1.f));
      }
      Find(range);
    }

    // Returns the fraction of a position, and gives its floor. NaN becomes `least`.
    static ROI_HD V Split(V position, float least, Index& floor) {
      constexpr float kLast = INT32_MAX - 127;  // The last float that an int holds.
      const V near = Min(Max(position, Splat<V>(least)), Splat<V>(kLast));
      const Index whole = Convert<Index>(near);
      floor = near < Convert<V>(whole) ? whole - 1 : whole;
      return near - Convert<V>(floor);
    }

    ROI_HD void Find(Range range) {
      ROI_UNROLL for (int k = 0; k < 2; ++k) {
        has[k] = (pixels[k] >= range.begin) & (pixels[k] < range.end);
#ifdef __AVX512F__
        // g++ 12 would merge this mask into later choices, and then make those lane by lane.
        if constexpr (sizeof(Mask) == 64) asm("" : "+v"(has[k]));
#endif
      }
    }

    ROI_HD V Blend(V first, V second) const { return first * weights[0] + second * weights[1]; }
    ROI_HD V Slope(V first, V second) const { return first * slopes[0] + second * slopes[1]; }
  };

  Axis rows_, columns_;
};

}  // namespace roi
