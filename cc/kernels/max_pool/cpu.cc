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

// Calls `row(args, image, y)` for each row of a result of the given size, on all threads.
template <typename T>
void ForEachRow(MaxPoolArgs args, Context& context, Size size,
                void (*row)(MaxPoolArgs, int64_t, int)) {
  args.streams = ShouldStream<T>(args.images * size.area() * args.channels, args.channels,
                                 {args.map, args.pooled, args.mask});
  const double reads = double(args.rows.windows) * args.columns.windows * args.rows.length *
                       args.columns.length * (args.channels + kLanes<float>);
  ParallelFor(context, args.images * size.height, reads / size.height,
              [&](int64_t begin, int64_t end) {
                for (int64_t at = begin; at < end; ++at)
                  row(args, at / size.height, at % size.height);
                if (args.streams) FinishStreaming();
              });
}

}  // namespace

void MaxPool(ThisIsa, const MaxPoolArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) {
    using T = decltype(element);
    ForEachRow<T>(args, context, {args.rows.windows, args.columns.windows}, PoolRow<T>);
  });
}

void MaxPoolGradient(ThisIsa, const MaxPoolArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) {
    using T = decltype(element);
    ForEachRow<T>(args, context, {args.rows.map_size, args.columns.map_size}, CollectRow<T>);
  });
}

}  // namespace roi
