// The arguments of the kernels of max_pool_with_mask, and the work on one window or one cell.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/geometry/maximum.h"
#include "cc/kernels/common/geometry/windows.h"
#include "cc/kernels/common/op.h"

namespace roi {

struct MaxPoolArgs {
  DType type;
  int64_t images, channels;
  WindowAxis rows, columns;

  const void *features, *upstream;
  const int32_t* given_mask;  // With it, pooling reads the cells that it names and does not search.

  void* values;
  int32_t* mask;
  void* gradient;
  bool non_temporal;  // Set by the CPU kernels, for results too large for the cache.

  ROI_HD int64_t CellOffset(int64_t image, int y, int x) const {
    return ((image * rows.map_size + y) * columns.map_size + x) * channels;
  }
  ROI_HD int64_t WindowOffset(int64_t image, int i, int j) const {
    return ((image * rows.windows + i) * columns.windows + j) * channels;
  }
};

// Pools one pack of channels of window (i, j).
template <typename Pack, typename T>
ROI_HD void PoolWindow(const MaxPoolArgs& args, int64_t image, int i, int j, int64_t channel) {
  const int width = args.columns.map_size;
  const CellCandidates<RealOf<T>> cells = {
      {args.rows.CellsOf(i)}, {args.columns.CellsOf(j)}, width};
  const MapView<const T> map = {
      static_cast<const T*>(args.features) + args.CellOffset(image, 0, 0) + channel,
      width * args.channels, args.channels};
  const MaximumBuffers<T> buffers = {args.given_mask, static_cast<T*>(args.values), args.mask,
                                     args.non_temporal};
  const int64_t at = args.WindowOffset(image, i, j) + channel;
  args.given_mask ? TakeMaximum<Reduction::kAtArgmax, Pack>(cells, map, buffers, at)
                  : TakeMaximum<Reduction::kMaxAndArgmax, Pack>(cells, map, buffers, at);
}

// One pack of channels of the gradient of cell (y, x), from the windows `is` and `js` over it. The
// cell collects, so nothing needs clearing or atomics, and the mask is never an address.
template <typename Pack, typename T>
ROI_HD void CollectGradient(const MaxPoolArgs& args, int64_t image, int y, int x, Range is,
                            Range js, int64_t channel) {
  Pack sum{};
  for (int i = is.begin; i < is.end; ++i) {
    for (int j = js.begin; j < js.end; ++j) {
      const int64_t at = args.WindowOffset(image, i, j) + channel;
      const Pack upstream = Pack::Load(static_cast<const T*>(args.upstream) + at);
      sum = sum + upstream.WonBy(y * args.columns.map_size + x,
                                 Pack::Indices::Load(args.given_mask + at));
    }
  }
  sum.Store(static_cast<T*>(args.gradient) + args.CellOffset(image, y, x) + channel,
            args.non_temporal);
}

ROI_KERNEL(MaxPool, MaxPoolArgs);
ROI_KERNEL(MaxPoolGradient, MaxPoolArgs);

}  // namespace roi
