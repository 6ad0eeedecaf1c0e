// The test of whether this build's kernels can launch on a GPU.
#pragma once

#include "cc/kernels/common/backend.h"

namespace roi {

// Runs an empty kernel on a GPU, and throws what an op would throw there.
ROI_IF_LINKED void TryLaunch(Cuda, int gpu);

}  // namespace roi
