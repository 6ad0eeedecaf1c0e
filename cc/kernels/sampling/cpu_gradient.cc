// The gradient by the maps, on the CPU. A shard owns a band of rows of one head of one image, and
// goes through all points of that head in order. So each pixel adds its terms in one order,
// wherever bands end.
#include "cc/kernels/common/cpu/pack.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/sampling/cpu_spill.h"

namespace roi {
namespace {

// With few channels, all of them go in one pass, and without a vector that is mostly empty.
template <int depth, typename T>
void SpreadFew(const TapTable<float>& table, const T* upstream, unsigned lanes) {
  using Two = Lanes<float, 2>;
  const auto add = [](auto term, float* to) {
    term += Read<decltype(term)>(to);
    memcpy(to, &term, sizeof term);
  };
  Prefetch(upstream + table.batch->sums[0] * depth, kLanes<float> * depth);
  ForEachBit(lanes, [&, taps = table.taps](int lane) {
    float given[depth];
    ROI_UNROLL for (int c = 0; c < depth; ++c) {
      given[c] = ToReal(upstream[table.batch->sums[lane] * depth + c]);
    }
    for (int first = 0; first < taps; first += 4) {
      ROI_UNROLL for (int tap = first; tap < first + 4; ++tap) {
        if (tap == taps) return;  // A `nearest` read has one.
        float* const to = table.Pixel<float>(tap, lane);
        const float weight = table.weights[tap][lane];
        if constexpr (depth >= 2) add(weight * Two{given[0], given[1]}, to);
        if constexpr (depth % 2 == 1) add(weight * given[depth - 1], to + depth - 1);
      }
    }
  });
}

template <typename T, typename Real = RealOf<T>>
void Spread(const TapTable<Real>& table, const T* upstream, int64_t depth) {
  const int taps = table.taps;
  const unsigned lanes = table.reaching & ((1u << table.batch->size) - 1);
  if constexpr (std::is_same_v<Real, float>) {
    if (depth <= 3) {
      return WithConstant<1, 3>(depth, [&](auto few) { SpreadFew<few>(table, upstream, lanes); });
    }
  }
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

// Whether to sum in the gradient itself. Otherwise a head's sums are packed, and then copied. Short
// runs of channels between those of other heads would use few of the cache's sets, but that matters
// only if a pixel gets several terms.
template <typename T>
bool SumsInPlace(const PointArgs& args) {
  const double terms = 4.0 * args.rows * args.ReadsOfSum() * args.channels();
  return std::is_same_v<T, RealOf<T>> &&
         (args.heads.value() == 1 || args.depth >= 128 || terms < args.MapElements());
}

// Heads that share their pixels are cleared together, in the order of memory.
template <typename T>
void Clear(const PointArgs& args, Context& context) {
  for (int l = 0; l < args.level_count; ++l) {
    T* const gradient = static_cast<T*>(args.map_gradients[l]);
    const int64_t elements = args.images * args.sizes[l].area() * args.channels();
    ParallelFor(context, elements, 1, [&](int64_t begin, int64_t end) {
      std::fill(gradient + begin, gradient + end, T{});
    });
  }
}

template <typename T, typename Real = RealOf<T>>
void SumBand(const PointArgs& args, Band band, SumBlock block, AlignedVector<Real>& spare) {
  const bool in_place = SumsInPlace<T>(args);
  const int64_t heads = args.heads.value();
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
    if (in_place && heads == 1) std::fill_n(static_cast<Real*>(sums), starts[l + 1] - starts[l], 0);
    const Range rows = band.RowsOf(args.sizes[l]);
    const uint64_t head = args.depth * sizeof(Real), pixel = in_place ? head * heads : head,
                   above = pixel * args.sizes[l].width * rows.begin;
    views.levels[l] = {rows, reinterpret_cast<uintptr_t>(sums) - above, 0, pixel, 0};
    if (in_place)
      views.levels[l].prefetched_bytes = views.BytesToPrefetch(pixel * args.sizes[l].area(), head);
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
        decltype(pack)::Load(&spare[starts[l] + at + c]).Store(to + at * heads + c, non_temporal);
      });
    }
  }
  FenceNonTemporalStores();
}

template <typename T>
void MapGradient(const PointArgs& args, Context& context) {
  const int64_t planes = args.images * args.heads.value();
  const WorkList work(args);
  if (SumsInPlace<T>(args) && args.heads.value() > 1) Clear<T>(args, context);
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
