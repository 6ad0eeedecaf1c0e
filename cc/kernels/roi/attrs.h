// The attributes that place axis-aligned and rotated boxes alike.
#pragma once

#include "cc/kernels/common/attrs.h"
#include "cc/kernels/common/geometry/region.h"

namespace roi {

// What sets one way of pooling apart from the others.
struct Method {
  enum Trait { kSampled = 1, kPyramid = 2, kPositionSensitive = 4, kRotated = 8 };

  const char* function;
  int traits;

  bool Is(Trait trait) const { return traits & trait; }
};

// Sets all but the number of images and the sizes of the maps, which only a call has.
RegionLayout ReadLayout(const Attrs& attrs, const Method& method);

}  // namespace roi
