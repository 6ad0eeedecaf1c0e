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

constexpr int kFewChannels = 4;

struct PointArgs {
  DType type;
  int64_t images, rows, depth;
  Divisor heads;
  int level_count;
  Size sizes[kMaxLevels];
  GivenPoints given;  // One of these two says where the points are.
  RotatedBins rotated;
  bool is_planar;  // The maps and the sums have channels first. Only SumFewChannels takes that.

  const void* maps[kMaxLevels];
  const void* upstream;

  // A kernel writes the first, the second, or the last two.
  void* sums;
  void* map_gradients[kMaxLevels];
  void *coordinate_gradient, *weight_gradient;

  ROI_HD bool is_rotated() const { return rotated.regions; }
  // Whether each sum is one unweighted read of all channels, with its point beside the last one's.
  ROI_HD bool is_grid() const {
    return !is_rotated() && !given.weights && !given.is_convolution && given.count == 1;
  }
  ROI_HD int64_t sum_count() const { return rows * heads.value(); }
  ROI_HD int64_t channels() const { return heads.value() * depth; }

  DType real_type() const { return type == DType::kFloat64 ? type : DType::kFloat32; }
  int64_t MapElements() const {
    int64_t pixels = 0;
    for (int l = 0; l < level_count; ++l) pixels += sizes[l].area();
    return images * pixels * channels();
  }

  // A read weighs a block of 2 x 2 pixels. This is 0 if only the device knows how many a sum has.
  int ReadsOfSum() const {
    return is_rotated() ? rotated.ratio * rotated.ratio : given.count * given.rule.blocks();
  }

  // Whether a GPU can sort the reads of so many images and rows at once: see cuda_buckets.h.
  bool CanSort(int64_t image_count, int64_t row_count, int64_t most = kMaxSortedReads) const {
    double buckets = 1;
    for (int l = 0; l < level_count; ++l)
      buckets += (sizes[l].height + 1.0) * (sizes[l].width + 1.0);
    return Max(buckets * image_count, double(row_count) * ReadsOfSum()) * heads.value() <= most;
  }

  // The level of a sum's k-th given point.
  ROI_HD int LevelOfPoint(int k) const {
    int level = 0;
    ROI_ROLLED for (int l = 1; l < level_count; ++l) level += k >= given.levels[l - 1].end;
    return level;
  }

  // Counts the heads of the pixels of one level.
  ROI_HD int64_t CellOf(int level, int64_t image, int y, int x, int64_t head) const {
    return ((image * sizes[level].height + y) * sizes[level].width + x) * heads.value() + head;
  }

  // The CPU leaves bicubic reads out of the code that the other modes run.
  template <bool may_be_bicubic = true, typename V>
  ROI_HD Corners<V> CornersOf(const Point<V>& point, Range rows) const {
    if constexpr (may_be_bicubic) {
      if (given.rule.is_bicubic()) return {point, rows, sizes[point.level], given.rule};
    }
    Corners<V> corners(point, rows, sizes[point.level].width);
    if (is_rotated() || given.rule.is_nearest()) corners.DropZeroWeights();
    return corners;
  }

  template <bool may_be_bicubic = true, typename V>
  ROI_HD Corners<V> CornersOf(const Point<V>& point) const {
    return CornersOf<may_be_bicubic>(point, {0, sizes[point.level].height});
  }

  // Calls `visit(image, point)`, and does so for each block of a bicubic read.
  template <typename Real, typename Visit>
  ROI_HD void ForEachPoint(int64_t row, int64_t head, Visit visit) const {
    if (is_rotated()) return rotated.ForEachPoint<Real>(row, visit);
    const auto sum = given.Of<Real>(row, head, heads.value());
    given.ForEachPoint([&](int k, int level) {
      Point<Real> point = given.At(sum, k, level, sizes[level]);
      ROI_ROLLED for (; point.block < given.rule.blocks(); ++point.block) visit(sum.image, point);
    });
  }

  template <typename Real>
  ROI_HD void WriteGradient(int64_t point, Real by_y, Real by_x, Real by_weight) const {
    Real* const pair = static_cast<Real*>(coordinate_gradient) + point * 2;
    pair[given.y_column()] = by_y;
    pair[1 - given.y_column()] = by_x;
    if (given.weights) static_cast<Real*>(weight_gradient)[point] = by_weight;
  }
};

// Calls `body(real, nan)` for a `nearest` read, which only moves bits. `real` has the type of the
// positions. `nan` is what a NaN position gives, as an unsigned integer of an element's size.
template <typename Body>
void WithNearestTypes(DType type, Body body) {
  if (type == DType::kFloat64) return body(0.0, uint64_t{0x7ff8} << 48);
  if (SizeOf(type) == 8) return body(0.f, uint64_t{0});
  if (SizeOf(type) == 4) return body(0.f, uint32_t(type == DType::kFloat32 ? 0x7fc00000 : 0));
  if (SizeOf(type) == 2) return body(0.f, uint16_t(type == DType::kFloat16 ? 0x7e00 : 0x7fc0));
  body(0.f, uint8_t{0});
}

ROI_KERNEL(PlaceRotatedBoxes, PlacementArgs);
ROI_KERNEL(SumAtPoints, PointArgs);
ROI_KERNEL(CopyNearest, PointArgs);  // In place of the sums, for maps of any type.
ROI_KERNEL(PointMapGradient, PointArgs);
ROI_KERNEL(PointGradient, PointArgs);
// For a grid on the CPU, in place of those that read the maps: see `SuitsLanesOfPoints`.
ROI_KERNEL(SumFewChannels, PointArgs);
ROI_KERNEL(FewChannelsPointGradient, PointArgs);

}  // namespace roi
