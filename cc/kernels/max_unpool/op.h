#pragma once

#include "cc/kernels/core/backend.h"
#include "cc/kernels/core/op.h"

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

// Unpooling only moves values, so it calls `body` with an unsigned integer of their size.
template <typename Body>
void WithBits(DType type, Body body) {
  SizeOf(type) == 2 ? body(uint16_t{}) : SizeOf(type) == 4 ? body(uint32_t{}) : body(uint64_t{});
}

ROI_KERNEL(MaxUnpool, UnpoolArgs);
ROI_KERNEL(MaxUnpoolGradient, UnpoolArgs);

OpTable MaxUnpoolOps();

}  // namespace roi
