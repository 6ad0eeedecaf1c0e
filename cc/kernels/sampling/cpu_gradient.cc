// The gradient by the maps, on the CPU. A shard owns a band of rows of one head of one image, and
// goes through all points of that head in order. So each pixel adds its terms in one order,
// wherever bands end.
#include "cc/kernels/common/cpu/pack.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/sampling/cpu_spill.h"

namespace roi {
namespace {

template <typename T, typename Real = RealOf<T>>
void Spread(const TapTable<Real>& table, const T* upstream, int64_t depth) {
  const int taps = table.taps;
  const unsigned lanes = table.reaching & ((1u << table.batch->size) - 1);
  ForEachPack<Real, 8>({depth}, [&](auto pack, int64_t c) {
    using Pack = decltype(pack);
    ForEachBit(lanes, [&](int lane) {
      const Pack given = Pack::Load(upstream + table.batch->sums[lane] * depth + c);
      for (int tap = 0; tap < taps; ++tap) {
        Real* const to = table.template Pixel<Real>(tap, lane) + c;
        Pack sum = Pack::Load(to);
        sum.AddScaled(table.weights[tap][lane], given);
        sum.Store(to);
      }
    });
  });
}

struct Band {
  int64_t image, head, number, count;

  Range RowsOf(Size size) const {
    return {int(size.height * number / count), int(size.height * (number + 1) / count)};
  }
};

// Sums lie in the gradient itself if that holds nothing else. Otherwise they are packed in `spare`.
template <typename T, typename Real = RealOf<T>>
void SumBand(const PointArgs& args, Band band, SumBlock block, AlignedVector<Real>& spare) {
  const bool in_place = std::is_same_v<T, Real> && args.heads.value() == 1;
  const auto gradient_of = [&](int l) {
    const int top = band.RowsOf(args.sizes[l]).begin;
    return static_cast<T*>(args.map_gradients[l]) +
           args.CellOf(l, band.image, top, 0, band.head) * args.depth;
  };
  int64_t starts[kMaxLevels + 1] = {};
  for (int l = 0; l < args.level_count; ++l) {
    const Size size = args.sizes[l];
    starts[l + 1] = starts[l] + args.depth * size.width * band.RowsOf(size).size();
  }
  spare.assign(in_place ? args.depth : starts[args.level_count] + args.depth, 0);

  MapViews views{{}, &spare.back() + 1 - args.depth};
  for (int l = 0; l < args.level_count; ++l) {
    void* sums = in_place ? static_cast<void*>(gradient_of(l)) : spare.data() + starts[l];
    if (in_place) std::fill_n(static_cast<Real*>(sums), starts[l + 1] - starts[l], 0);
    const Range rows = band.RowsOf(args.sizes[l]);
    const uint64_t pixel = args.depth * sizeof(Real),
                   above = pixel * args.sizes[l].width * rows.begin;
    views.levels[l] = {rows, reinterpret_cast<uintptr_t>(sums) - above, 0, pixel, 0};
    if (in_place)
      views.levels[l].prefetched_bytes = views.BytesToPrefetch(pixel * args.sizes[l].area(), pixel);
  }
  SpillLog<Real> spills(args.depth);
  ForEachTapTable<Real>(args, block, views, [&](const TapTable<Real>& table) {
    Spread(table, static_cast<const T*>(args.upstream), args.depth);
    spills.Sample(table);
  });
  spills.Restore();

  for (int l = 0; !in_place && l < args.level_count; ++l) {
    T* const to = gradient_of(l);
    const bool non_temporal = ShouldBypassCache<T>(args.MapElements(), args.depth, {to});
    for (int64_t at = 0; at < starts[l + 1] - starts[l]; at += args.depth) {
      ForEachPack<Real, 1, Visits::kAtLeastOnce>({args.depth}, [&](auto pack, int64_t c) {
        decltype(pack)::Load(&spare[starts[l] + at + c])
            .Store(to + at * args.heads.value() + c, non_temporal);
      });
    }
  }
  FenceNonTemporalStores();
}

template <typename T>
void MapGradient(const PointArgs& args, Context& context) {
  const int64_t planes = args.images * args.heads.value();
  const WorkList work(args);
  const double cost = work.count() * work.item_cost() + args.MapElements();
  // Each band places all points again, so there are no more than the threads need.
  const int64_t bands = CeilDiv(Min<int64_t>(ShardCount(context, cost), context.threads), planes);
  ParallelFor(context, planes * bands, cost / (planes * bands), [&](int64_t begin, int64_t end) {
    AlignedVector<RealOf<T>> spare;
    for (int64_t shard = begin; shard < end; ++shard) {
      int64_t image = shard;
      const int64_t number = DivMod(image, bands), head = DivMod(image, args.heads);
      SumBand<T>(args, {image, head, number, bands}, work.OfHead(image, head), spare);
    }
  });
}

}  // namespace

void PointMapGradient(ThisIsa, const PointArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) { MapGradient<decltype(element)>(args, context); });
}

}  // namespace roi
