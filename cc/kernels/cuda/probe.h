#pragma once

#include "cc/kernels/core/backend.h"

namespace roi {

// Runs an empty kernel on a GPU, and throws what an op would throw there.
ROI_IF_LINKED void TryLaunch(Cuda, int gpu);

}  // namespace roi
