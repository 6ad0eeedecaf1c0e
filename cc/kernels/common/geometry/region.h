// Places a box on its map. `Axis` is SampledAxis or CellAxis.
#pragma once

#include <type_traits>

#include "cc/kernels/common/geometry/cells.h"
#include "cc/kernels/common/geometry/samples.h"
#include "cc/kernels/common/limits.h"

namespace roi {

struct Level {
  Size size;
  double scale;
  double least_side;  // The side of the smallest square box that reads this level.
};

// All that places boxes, besides the boxes themselves. A single map is a pyramid of one level.
struct RegionLayout {
  Size bins;
  Size groups;  // Position-sensitive channel groups; 1 x 1 for the plain ops.
  bool sampled;
  Sampling sampling;
  Convention convention;
  int64_t images;
  int level_count;
  Level levels[kMaxLevels];

  ROI_HD int GroupRow(int bin_row) const { return bin_row * groups.height / bins.height; }
  ROI_HD int GroupColumn(int bin_column) const { return bin_column * groups.width / bins.width; }
};

enum class BoxState { kLive, kPadding, kDiverged };

// Only -1 marks padding. A GPU cannot report any other index that names no image, so that box gives
// NaN, like one that has diverged.
ROI_HD BoxState StateOfIndex(int64_t image, int64_t images) {
  if (image == -1) return BoxState::kPadding;
  return 0 <= image && image < images ? BoxState::kLive : BoxState::kDiverged;
}

template <typename Axis>
struct Region {
  BoxState state;
  // The rest is set for live boxes only.
  int level;
  int64_t image;
  Axis rows, columns;

  ROI_HD Axis AxisOf(bool across) const {
    Axis axis = rows;  // Copies stay in a GPU's registers, where a chosen reference would not.
    if (across) axis = columns;
    return axis;
  }

  // What all bins hold if the box is not live.
  ROI_HD typename Axis::Real fill_value() const { return state == BoxState::kPadding ? 0 : NAN; }
};

// The pyramid level that a box reads (FPN's equation 1). It compares areas, as a logarithm or a
// root could put a box of exactly the canonical size a level off.
template <typename Real>
ROI_HD int LevelOf(const RegionLayout& layout, const Real* box) {
  const Real area = Max(box[2] - box[0], Real(0)) * Max(box[3] - box[1], Real(0));
  int level = 0;
  for (; level + 1 < layout.level_count; ++level) {
    const Real side = layout.levels[level + 1].least_side;
    if (!(area >= side * side)) break;
  }
  return level;
}

template <typename Axis, typename Real = typename Axis::Real>
ROI_HD Region<Axis> Locate(const RegionLayout& layout, const Real* box, int64_t image) {
  const BoxState state = StateOfIndex(image, layout.images);
  if (state != BoxState::kLive) return {state};
  const int level = LevelOf(layout, box);
  const Size size = layout.levels[level].size;
  const Real scale = layout.levels[level].scale;
  for (int i = 0; i < 4; ++i) {
    // Within this bound, every conversion to int further on is safe.
    if (!(std::fabs(box[i] * scale) <= Real(kMaxScaledCoordinate))) return {BoxState::kDiverged};
  }
  typename Axis::Rule rule;
  if constexpr (std::is_same_v<typename Axis::Rule, Sampling>) {
    rule = layout.sampling;
  } else {
    rule = layout.convention;
  }
  return {BoxState::kLive, level, image,
          Axis::Of(box[1], box[3], scale, layout.bins.height, size.height, rule),
          Axis::Of(box[0], box[2], scale, layout.bins.width, size.width, rule)};
}

// A range that holds all pixels that any bin reads.
template <typename Axis>
ROI_HD Range ReachOf(const Axis& axis) {
  return Hull(axis.Reach(0), axis.Reach(axis.bins - 1));
}

// A range that holds all bins that read any of `pixels`.
template <typename Axis>
ROI_HD Range BinsReaching(const Axis& axis, Range pixels) {
  const auto before = [&](int p) { return axis.Reach(p).end <= pixels.begin; };
  const auto after = [&](int p) { return axis.Reach(p).begin >= pixels.end; };
  return {FirstWhere(axis.bins, [&](int p) { return axis.rises() ? !before(p) : !after(p); }),
          FirstWhere(axis.bins, [&](int p) { return axis.rises() ? after(p) : before(p); })};
}

}  // namespace roi
