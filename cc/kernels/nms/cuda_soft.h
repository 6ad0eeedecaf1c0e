// The entry point of Soft-NMS in CUDA.
#pragma once

#include "cc/kernels/common/cuda/launch.h"
#include "cc/kernels/nms/op.h"

namespace roi {

// The results must already hold padding, and `most_kept` must be above 0.
void SoftNms(const NmsArgs& args, Context& context);

}  // namespace roi
