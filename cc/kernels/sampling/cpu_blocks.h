// Shares the sums among threads, for the passes that read the maps.
#pragma once

#include "cc/kernels/sampling/cpu_taps.h"

namespace roi {
inline namespace ROI_ISA {

// Calls `use(block, views)` on several threads, for blocks that hold each sum once.
void ForEachBlock(const PointArgs& args, Context& context,
                  const std::function<void(SumBlock, const MapViews&)>& use);

}  // namespace ROI_ISA
}  // namespace roi
