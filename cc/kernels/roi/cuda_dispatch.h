// Chooses the template arguments of the RoI kernels in CUDA.
#pragma once

#include "cc/kernels/common/cuda/pack.h"
#include "cc/kernels/roi/op.h"

namespace roi {

inline bool AllowsWideLoads(const RoiArgs& args) {
  bool wide = args.layout.groups.area() == 1 &&
              AreAligned({args.upstream, args.given_argmax, args.pooled, args.argmax});
  for (int l = 0; l < args.layout.level_count; ++l) {
    wide &= AreAligned({args.maps[l], args.map_gradients[l]});
  }
  return wide;
}

// Calls `body` with values of the feature type, the axis type and the widest pack that fits.
template <typename Body>
void WithRoiPack(const RoiArgs& args, Body body) {
  WithRoiTypes(args, [&](auto element, auto axis) {
    WithPack<decltype(element)>(args.channels, AllowsWideLoads(args),
                                [&](auto pack) { body(element, axis, pack); });
  });
}

}  // namespace roi
