// The attributes that place upright and rotated boxes alike.
#pragma once

#include "cc/kernels/core/attrs.h"
#include "cc/kernels/geometry/region.h"

namespace roi {

// Sets the count, the scales and the least sides of the levels.
void ReadLevels(const Attrs& attrs, bool is_pyramid, RegionLayout& layout);

Sampling ReadSampling(const Attrs& attrs, double least_length);

}  // namespace roi
