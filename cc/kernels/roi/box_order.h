// The order in which the CPU visits boxes.
#pragma once

#include "cc/kernels/roi/op.h"

namespace roi {

// An order in which boxes that read the same pixels are close together, so that one finds them in
// the cache where another left them. Proposals cluster around objects but come sorted by score.
// Empty if the given order is as good.
std::vector<int64_t> OrderForCache(const RoiArgs& args);

}  // namespace roi
