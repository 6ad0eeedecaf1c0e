// The five ops that pool boxes from maps. They differ in three independent ways: bins hold samples
// or cells, a bin gives its mean or its maximum, and channels are plain or position-sensitive.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/box_format.h"
#include "cc/kernels/common/geometry/maximum.h"
#include "cc/kernels/common/geometry/region.h"
#include "cc/kernels/common/op.h"

namespace roi {

struct RoiArgs {
  RegionLayout layout;
  Reduction reduction;
  bool is_gradient;  // Set in a derivative, to which a diverged box gives 0 and not NaN.
  DType type;
  int64_t box_count;
  int64_t channels;  // Channels of the result. A map has as many for each group.

  const void* boxes;
  const int64_t* batch_indices;
  const void* rotated_regions;  // In place of the boxes, for a GPU's gradient: see rotated.cc.
  const void* maps[kMaxLevels];
  const void* upstream;
  const int32_t* given_argmax;  // If null, the CPU's gradient of RoIPool finds the winners itself.

  // A kernel writes one of these, or the first two.
  void* pooled;
  int32_t* argmax;
  void* map_gradients[kMaxLevels];
  void* box_gradient;

  DType box_type() const { return type == DType::kFloat64 ? type : DType::kFloat32; }
  ROI_HD int64_t map_channels() const { return channels * layout.groups.area(); }
  ROI_HD int64_t image_elements(int level) const {
    return layout.levels[level].size.area() * map_channels();
  }

  // Whether a map has as few channels as a photograph, so that one GPU thread can have them all.
  ROI_HD bool HasFewChannels() const { return channels <= 4 && layout.groups.area() == 1; }

  // Where bin (i, j) of a box starts in `pooled`, `upstream` and an argmax.
  ROI_HD int64_t BinOffset(int64_t box, int i, int j) const {
    return ((box * layout.bins.height + i) * layout.bins.width + j) * channels;
  }

  // Of the upstream gradient and the maps' gradient together. A GPU's scratch is of this order.
  int64_t GradientElements() const {
    int64_t elements = BinOffset(box_count, 0, 0);
    for (int l = 0; l < layout.level_count; ++l) elements += layout.images * image_elements(l);
    return elements;
  }

  template <typename Axis>
  ROI_HD Region<Axis> RegionOf(int64_t box) const {
    const auto* coordinates = static_cast<const typename Axis::Real*>(boxes) + box * 4;
    return Locate<Axis>(layout, coordinates, batch_indices[box]);
  }

  template <typename T>
  ROI_HD MapView<const T> MapOf(int level, int64_t image) const {
    return {static_cast<const T*>(maps[level]) + image * image_elements(level),
            layout.levels[level].size.width * map_channels(), map_channels()};
  }
};

// Calls `body` with a value of the feature type and one of the axis type.
template <typename Body>
void WithRoiTypes(const RoiArgs& args, Body body) {
  WithFeatureType(args.type, [&](auto element) {
    using Real = RealOf<decltype(element)>;
    args.layout.sampled ? body(element, SampledAxis<Real>{}) : body(element, CellAxis<Real>{});
  });
}

ROI_KERNEL(PoolRois, RoiArgs);
ROI_KERNEL(RoiMapGradient, RoiArgs);
ROI_KERNEL(RoiBoxGradient, RoiArgs);

// The mean and its gradient for boxes of 5 numbers. See rotated.cc.
void PoolRotated(const RoiArgs& args, BoxFormat format, Context& context);
void RotatedMapGradient(const RoiArgs& args, BoxFormat format, Context& context);

}  // namespace roi
