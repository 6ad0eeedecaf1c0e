// The arguments of the kernels of max_unpool.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/op.h"

namespace roi {

struct UnpoolArgs {
  DType type;
  int64_t images, channels;
  int64_t value_count, cell_count;  // In one channel of one image.
  const int32_t* mask;
  const void* source;  // The values, or the upstream gradient of the map.
  void* result;        // The map, or the gradient of the values.
  Size value_size, map_size;
};

ROI_KERNEL(MaxUnpool, UnpoolArgs);
ROI_KERNEL(MaxUnpoolGradient, UnpoolArgs);

}  // namespace roi
