// Weighted sums of bilinear reads at scattered points. A map's channels are cut into heads of
// `depth` channels. The result has rows, and each row has a sum for each head, with its own points.
//
//   grid_sample            a row is a point of the grid; one head; one point
//   deformable_attention   a row is a query; several points on each level
//   deform_conv2d          a row is one tap of an output pixel; a head is an offset group
//   rotated roi_align      a row is a bin; one head; its points are the bin's samples
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/op.h"
#include "cc/kernels/sampling/given_points.h"
#include "cc/kernels/sampling/rotated_bins.h"

namespace roi {

struct PointArgs {
  DType type;
  int64_t images, rows, depth;
  Divisor heads;
  int level_count;
  Size sizes[kMaxLevels];
  GivenPoints given;  // One of these two says where the points are.
  RotatedBins rotated;

  const void* maps[kMaxLevels];
  const void* upstream;

  // A kernel writes the first, the second, or the last two.
  void* sums;
  void* map_gradients[kMaxLevels];
  void *coordinate_gradient, *weight_gradient;

  ROI_HD bool is_rotated() const { return rotated.regions; }
  ROI_HD int64_t sum_count() const { return rows * heads.value(); }
  ROI_HD int64_t channels() const { return heads.value() * depth; }

  int64_t MapElements() const {
    int64_t pixels = 0;
    for (int l = 0; l < level_count; ++l) pixels += sizes[l].area();
    return images * pixels * channels();
  }

  // Counts the heads of the pixels of one level.
  ROI_HD int64_t CellOf(int level, int64_t image, int y, int x, int64_t head) const {
    return ((image * sizes[level].height + y) * sizes[level].width + x) * heads.value() + head;
  }

  template <typename V>
  ROI_HD Corners<V> CornersOf(const Point<V>& point, Range rows) const {
    Corners<V> corners(point, rows, sizes[point.level].width);
    if (is_rotated()) corners.DropZeroWeights();
    return corners;
  }
  template <typename V>
  ROI_HD Corners<V> CornersOf(const Point<V>& point) const {
    return CornersOf(point, {0, sizes[point.level].height});
  }

  // Calls `visit(image, point)`.
  template <typename Real, typename Visit>
  ROI_HD void ForEachPoint(int64_t row, int64_t head, Visit visit) const {
    if (is_rotated()) return rotated.ForEachPoint<Real>(row, visit);
    const auto sum = given.Of<Real>(row, head, heads.value());
    given.ForEachPoint(
        [&](int k, int level) { visit(sum.image, given.At(sum, k, level, sizes[level])); });
  }

  template <typename Real>
  ROI_HD void WriteGradient(int64_t point, Real by_y, Real by_x, Real by_weight) const {
    Real* const pair = static_cast<Real*>(coordinate_gradient) + point * 2;
    pair[given.y_column()] = by_y;
    pair[1 - given.y_column()] = by_x;
    if (given.weights) static_cast<Real*>(weight_gradient)[point] = by_weight;
  }
};

ROI_KERNEL(PlaceRotatedBoxes, PlacementArgs);
ROI_KERNEL(SumAtPoints, PointArgs);
ROI_KERNEL(PointMapGradient, PointArgs);
ROI_KERNEL(PointGradient, PointArgs);

}  // namespace roi
