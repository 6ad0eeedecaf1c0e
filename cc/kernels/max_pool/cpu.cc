#include "cc/kernels/cpu/pack.h"
#include "cc/kernels/cpu/parallel.h"
#include "cc/kernels/max_pool/op.h"

namespace roi {
namespace {

// Both take `args` by value: no store can change a copy, so it stays in registers.
template <typename T>
__attribute__((flatten)) void PoolRow(const MaxPoolArgs args, int64_t image, int i) {
  for (int j = 0; j < args.columns.windows; ++j) {
    ForEachPack<RealOf<T>, 4>({args.channels}, [&](auto pack, int64_t channel) {
      PoolWindow<decltype(pack), T>(args, image, i, j, channel);
    });
  }
}

template <typename T>
__attribute__((flatten)) void CollectRow(const MaxPoolArgs args, int64_t image, int y) {
  const Range rows = args.rows.WindowsOver(y);
  Range columns = {0, 0};  // Slides along, which is cheaper than two divisions a cell.
  for (int x = 0; x < args.columns.map_size; ++x) {
    while (columns.end < args.columns.windows && args.columns.CellsOf(columns.end).begin <= x) {
      ++columns.end;
    }
    if (!columns.empty() && args.columns.CellsOf(columns.begin).end <= x) ++columns.begin;
    ForEachPack<RealOf<T>, 4>({args.channels}, [&](auto pack, int64_t channel) {
      CollectGradient<decltype(pack), T>(args, image, y, x, rows, columns, channel);
    });
  }
}

// Calls `row(image, y)` for each of `height` rows of each image, on all threads.
void ForEachRow(const MaxPoolArgs& args, Context& context, int height,
                void (*row)(MaxPoolArgs, int64_t, int)) {
  const double reads = double(args.rows.windows) * args.columns.windows * args.rows.length *
                       args.columns.length * (args.channels + kLanes<float>);
  ParallelFor(context, args.images * height, reads / height, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) row(args, at / height, at % height);
  });
}

}  // namespace

void MaxPool(ThisIsa, const MaxPoolArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) {
    ForEachRow(args, context, args.rows.windows, PoolRow<decltype(element)>);
  });
}

void MaxPoolGradient(ThisIsa, const MaxPoolArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) {
    ForEachRow(args, context, args.rows.map_size, CollectRow<decltype(element)>);
  });
}

}  // namespace roi
