// Moves channels to the front or the back. tf.transpose takes several times as long as the pooling.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/op.h"

namespace roi {

// An image is a matrix of pixels and channels.
struct TransposeArgs {
  DType type;
  int64_t images, rows, columns;
  const void* from;
  void* to;
};

ROI_KERNEL(TransposeImages, TransposeArgs);

}  // namespace roi
