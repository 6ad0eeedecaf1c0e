// Batch indices from counts, or from a column of the boxes, on the CPU.
#include <algorithm>

#include "cc/kernels/common/cpu/vector.h"
#include "cc/kernels/roi/batch_indices.h"

namespace roi {

void ExpandCounts(ThisIsa, const CountsArgs& args, Context&) {
  int64_t *next = args.batch_indices, *const end = next + args.box_count;
  for (int64_t image = 0; image < args.images; ++image) {
    next = std::fill_n(next, Min<int64_t>(args.counts[image], end - next), image);
  }
  std::fill(next, end, -1);
}

void ReadIndexColumn(ThisIsa, const ColumnArgs& args, Context&) {
  WithBoxType(args.type, [&](auto real) {
    for (int64_t box = 0; box < args.box_count; ++box) {
      args.batch_indices[box] = IndexInColumn<decltype(real)>(args, box);
    }
  });
}

}  // namespace roi
