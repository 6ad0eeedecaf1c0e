// Which channels a thread sums in the gradient of the maps, and how it loads and stores them.
#pragma once

#include "cc/kernels/common/cuda/pack.h"
#include "cc/kernels/common/divide.h"
#include "cc/kernels/roi/op.h"

namespace roi {

// A thread's channels, 16 bytes that are adjacent in every tensor.
template <typename WidePack>
struct AdjacentChannels {
  using Pack = WidePack;
  static constexpr bool kOneLoad = true;

  int64_t first;

  __device__ AdjacentChannels(const RoiArgs&, int64_t pack) : first(pack * Pack::kChannels) {}

  template <typename Values, typename T>
  ROI_HD Values Load(const T* bin) const {
    return Values::Load(bin + first);
  }
  template <typename T>
  ROI_HD void Store(const Pack& sum, T* pixel) const {
    sum.Store(pixel + first);
  }
};

// A thread's channels of one position-sensitive group, or of unaligned tensors. Groups vary fastest
// from thread to thread, as they do in the map.
template <typename Real, int most = 32 / sizeof(Real)>
struct ScatteredChannels {
  using Pack = roi::Pack<ThreadTraits<Real, most>>;
  static constexpr bool kOneLoad = false;

  int64_t first;
  int groups, group, count;

  __device__ ScatteredChannels(const RoiArgs& args, int64_t pack) {
    groups = args.layout.groups.area();
    group = DivMod(pack, groups);
    first = pack * Pack::kChannels;
    count = Clamp<int64_t>(args.channels - first, 0, Pack::kChannels);
  }

  template <typename Values, typename T>
  ROI_HD Values Load(const T* bin) const {
    Values values = {};
    ROI_UNROLL for (int u = 0; u < Pack::kUnits; ++u) {
      if (u < count) values.unit[u] = ToReal(bin[first + u]);
    }
    return values;
  }
  template <typename T>
  ROI_HD void Store(const Pack& sum, T* pixel) const {
    ROI_UNROLL for (int u = 0; u < Pack::kUnits; ++u) {
      if (u < count) pixel[(first + u) * groups + group] = FromReal<T>(sum.unit[u]);
    }
  }
};

}  // namespace roi
