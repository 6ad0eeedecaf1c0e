// max_pool_with_mask and its gradient on the CPU.
#include "cc/kernels/common/cpu/pack.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/max_pool/op.h"

namespace roi {
namespace {

template <typename T>
ROI_HD void PrefetchLaterWindow(const MaxPoolArgs& args, int64_t image, int i, int j) {
  const Range ys = args.rows.CellsOf(i), xs = args.columns.CellsOf(j);
  const int64_t new_values = Min(args.columns.stride, xs.size()) * args.channels;
  for (int y = ys.begin; y < ys.end; ++y) {
    Prefetch(static_cast<const T*>(args.features) + args.CellOffset(image, y, xs.begin),
             new_values);
  }
}

// The row functions take `args` by value: no store can change a copy, so it stays in registers.
template <typename T>
__attribute__((flatten, noinline)) void PoolWindows(const MaxPoolArgs args, int64_t image, int i,
                                                    Range js) {
  // With few channels, to set up a pack takes longer than to pool it, so it goes along several
  // windows. With many, that would read memory out of order.
  const int stretch = args.channels <= 64 ? 512 / args.channels : 1;
  for (int first = js.begin, end; first < js.end; first = end) {
    end = first + Min(stretch, js.end - first);
    ForEachPack<T, 4, Visits::kAtLeastOnce>({args.channels}, [&](auto pack, int64_t channel) {
      for (int j = first; j < end; ++j) {
        if (channel == 0 && args.channels >= 16) PrefetchLaterWindow<T>(args, image, i, j);
        PoolWindow<decltype(pack), T>(args, image, i, j, channel);
      }
    });
  }
}

template <typename T>
void PoolRow(const MaxPoolArgs args, int64_t image, int i) {
  PoolWindows<T>(args, image, i, {0, args.columns.windows});
}

// With too few channels to fill a vector, vectors run along the row. They pool a window at every
// cell, and those at the stride are kept. Windows that hang over an end go the usual way.
template <typename T>
__attribute__((flatten)) void PoolNarrowRow(const MaxPoolArgs args, int64_t image, int i) {
  const WindowAxis columns = args.columns;
  const int depth = args.channels, step = columns.stride * depth;
  const Range whole = columns.WholeWindows();
  PoolWindows<T>(args, image, i, {0, whole.begin});
  PoolWindows<T>(args, image, i, {whole.end, columns.windows});

  constexpr int kStretch = 1024;
  T values[kStretch];
  int32_t winners[kStretch];
  const CellCandidates<RealOf<T>> cells = {
      {args.rows.CellsOf(i)}, {{0, columns.length}}, columns.map_size};
  for (int first = whole.begin, count; first < whole.end; first += count) {
    count = Min(whole.end - first, kStretch / step);
    const int left = columns.CellsOf(first).begin;
    const MapView<const T> map = {
        static_cast<const T*>(args.features) + args.CellOffset(image, 0, left),
        columns.map_size * args.channels, depth};
    ForEachPack<T, 4, Visits::kAtLeastOnce>(
        {(count - 1) * step + depth}, [&](auto pack, int64_t at) {
          TakeMaximum<Reduction::kMaxAndArgmax, decltype(pack)>(
              cells, map + at, {nullptr, values, winners, false}, at);
        });
    for (int c = 0; c < depth; ++c) {
      const int64_t to = args.WindowOffset(image, i, first) + c;
      for (int j = 0; j < count; ++j) {
        static_cast<T*>(args.values)[to + j * depth] = values[j * step + c];
        args.mask[to + j * depth] = winners[j * step + c] + left + j * columns.stride;
      }
    }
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
    ForEachPack<T, 4, Visits::kAtLeastOnce>({args.channels}, [&](auto pack, int64_t channel) {
      CollectGradient<decltype(pack), T>(args, image, y, x, rows, columns, channel);
    });
  }
}

// With few channels it is cheaper for each window to add to its winner. The sums are CollectRow's.
template <typename T, typename Real = RealOf<T>>
void CollectNarrowRow(const MaxPoolArgs args, int64_t image, int y) {
  const int64_t depth = args.channels, count = args.columns.map_size * depth;
  std::vector<Real> sums(count);
  const Range rows = args.rows.WindowsOver(y);
  for (int i = rows.begin; i < rows.end; ++i) {
    for (int c = 0; c < depth; ++c) {
      int64_t at = args.WindowOffset(image, i, 0) + c;
      for (int j = 0; j < args.columns.windows; ++j, at += depth) {
        // No branch, as whether the winner is in this row is as good as random.
        const Range cells = args.columns.CellsOf(j);
        const uint64_t x = int64_t{args.given_mask[at]} - y * args.columns.map_size - cells.begin;
        const bool won = x < uint64_t(cells.size());
        const Real added[] = {0, ToReal(static_cast<const T*>(args.upstream)[at])};
        sums[(cells.begin + x * won) * depth + c] += added[won];
      }
    }
  }
  Narrow(sums.data(), count, static_cast<T*>(args.gradient) + args.CellOffset(image, y, 0));
}

bool IsNarrow(const MaxPoolArgs& args) { return args.channels < 8 && args.columns.stride <= 8; }

// Calls `row(args, image, y)` for each row of a result of the given size, on all threads.
template <typename T>
void ForEachRow(MaxPoolArgs args, Context& context, Size size,
                void (*row)(MaxPoolArgs, int64_t, int)) {
  args.non_temporal = ShouldBypassCache<T>(args.images * size.area() * args.channels, args.channels,
                                           {args.values, args.mask, args.gradient});
  const double reads = double(args.rows.windows) * args.columns.windows * args.rows.length *
                       args.columns.length * (args.channels + kLanes<float>);
  ParallelFor(context, args.images * size.height, reads / size.height,
              [&](int64_t begin, int64_t end) {
                for (int64_t at = begin; at < end; ++at)
                  row(args, at / size.height, at % size.height);
                if (args.non_temporal) FenceNonTemporalStores();
              });
}

}  // namespace

void MaxPool(ThisIsa, const MaxPoolArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) {
    using T = decltype(element);
    ForEachRow<T>(args, context, {args.rows.windows, args.columns.windows},
                  IsNarrow(args) && !args.given_mask ? PoolNarrowRow<T> : PoolRow<T>);
  });
}

void MaxPoolGradient(ThisIsa, const MaxPoolArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) {
    using T = decltype(element);
    ForEachRow<T>(args, context, {args.rows.map_size, args.columns.map_size},
                  IsNarrow(args) ? CollectNarrowRow<T> : CollectRow<T>);
  });
}

}  // namespace roi
