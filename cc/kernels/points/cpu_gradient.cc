// The gradient of the maps. A shard owns a band of rows of one head of one image, and goes through
// all points of that head in order. So each pixel adds its terms in one order, wherever bands end.
#include "cc/kernels/cpu/pack.h"
#include "cc/kernels/cpu/parallel.h"
#include "cc/kernels/points/taps.h"

namespace roi {
namespace {

template <typename T, typename Real = RealOf<T>>
void Spread(const TapBatch<Real>& batch, const T* upstream, int64_t depth) {
  int begin = 0;
  for (int p = 0; p < batch.part_count; begin = batch.parts[p++].end) {
    const auto part = batch.parts[p];
    if (begin == part.end) continue;
    ForEachPack<Real, 8>({depth}, [&](auto pack, int64_t c) {
      using Pack = decltype(pack);
      const Pack given = Pack::Load(upstream + part.sum * depth + c);
      for (int tap = begin; tap < part.end; ++tap) {
        Real* const to = batch.template Pixel<Real>(tap) + c;
        Pack sum = Pack::Load(to);
        sum.AddScaled(batch.weights[tap], given);
        sum.Store(to);
      }
    });
  }
}

struct Band {
  int64_t image, head, number, count;

  Range RowsOf(Size size) const {
    return {int(size.height * number / count), int(size.height * (number + 1) / count)};
  }
};

// Sums lie in the gradient itself if that holds nothing else. Otherwise they are packed in `spare`.
template <typename T, typename Real = RealOf<T>>
void SumBand(const PointArgs& args, Band band, std::vector<Real>& spare) {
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
  if (!in_place) spare.assign(starts[args.level_count], 0);

  LevelView views[kMaxLevels];
  for (int l = 0; l < args.level_count; ++l) {
    void* sums = in_place ? static_cast<void*>(gradient_of(l)) : spare.data() + starts[l];
    if (in_place) std::fill_n(static_cast<Real*>(sums), starts[l + 1] - starts[l], 0);
    const Range rows = band.RowsOf(args.sizes[l]);
    const int64_t pixel = args.depth * sizeof(Real), row = args.sizes[l].width * pixel;
    views[l] = {rows, reinterpret_cast<uintptr_t>(sums) - rows.begin * row, 0, row, pixel, 0};
  }
  const int64_t each = args.given.rows_per_image.value();
  ForEachTapBatch<Real>(args,
                        {band.image * each, (band.image + 1) * each, band.head, band.head + 1},
                        views, [&](const TapBatch<Real>& batch) {
                          Spread(batch, static_cast<const T*>(args.upstream), args.depth);
                        });

  for (int l = 0; !in_place && l < args.level_count; ++l) {
    T* const to = gradient_of(l);
    const bool streams = ShouldStream<T>(args.MapElements(), args.depth, {to});
    for (int64_t at = 0; at < starts[l + 1] - starts[l]; at += args.depth) {
      ForEachPack<Real, 2>({args.depth}, [&](auto pack, int64_t c) {
        decltype(pack)::Load(&spare[starts[l] + at + c])
            .Store(to + at * args.heads.value() + c, streams);
      });
    }
  }
  FinishStreaming();
}

template <typename T>
void MapGradient(const PointArgs& args, Context& context) {
  const int64_t planes = args.images * args.heads.value();
  const double cost = args.rows * args.RowCost() + args.MapElements();
  // Each band places all points again, so there are no more than the threads need.
  const int64_t bands = CeilDiv(Min<int64_t>(ShardCount(context, cost), context.threads), planes);
  ParallelFor(context, planes * bands, cost / (planes * bands), [&](int64_t begin, int64_t end) {
    std::vector<RealOf<T>> spare;
    for (int64_t shard = begin; shard < end; ++shard) {
      int64_t image = shard;
      const int64_t number = DivMod(image, bands), head = DivMod(image, args.heads);
      SumBand<T>(args, {image, head, number, bands}, spare);
    }
  });
}

}  // namespace

void PointMapGradient(ThisIsa, const PointArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) { MapGradient<decltype(element)>(args, context); });
}

}  // namespace roi
