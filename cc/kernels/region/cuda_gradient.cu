// A block owns a tile of pixels of the gradient, and a thread some channels of one pixel. The block
// visits the boxes that touch the tile in their given order, and each thread stores its sums once.
// So the bits are repeatable, nothing needs clearing, and scratch is a few words for each box.
#include "cc/kernels/cuda/block.h"
#include "cc/kernels/region/cuda_common.h"

namespace roi {
namespace {

constexpr int kTile = 4;  // Pixels along each side.
constexpr int kThreadsPerPixel = kThreads / (kTile * kTile);
constexpr int kBoxesPerRound = kThreads / (2 * kTile);  // A thread prepares one row or column.

// They share the work on geometry. A maximum of samples leaves registers for only two.
template <typename Axis, bool mean>
constexpr int kPacksPerThread = !mean && std::is_same_v<typename Axis::Rule, Sampling> ? 2 : 4;

struct Footprint {
  int64_t map;  // level * images + image, or -1 for a box that adds nothing.
  Range rows, columns;
};

// Holds all boxes of one image, so that a block need not look through the whole batch.
struct Span {
  unsigned long long begin, end;
};

struct Plan {
  Footprint* footprints;
  Span* spans;
};

template <typename Axis>
Plan MakePlan(const RegionArgs& args, Context& context) {
  const int64_t images = args.layout.images;
  const Plan plan = {context.Scratch<Footprint>(args.box_count), context.Scratch<Span>(images)};
  ForEachItem(context, images,
              [=] __device__(int64_t image) { plan.spans[image] = {~0ull >> 1, 0}; });
  ForEachItem(context, args.box_count, [=] __device__(int64_t box) {
    const Region<Axis> region = args.RegionOf<Axis>(box);
    if (region.state != BoxState::kLive) {
      plan.footprints[box] = {-1};
      return;
    }
    plan.footprints[box] = {region.level * images + region.image, ReachOf(region.rows),
                            ReachOf(region.columns)};
    atomicMin(&plan.spans[region.image].begin, static_cast<unsigned long long>(box));
    atomicMax(&plan.spans[region.image].end, static_cast<unsigned long long>(box + 1));
  });
  return plan;
}

// The bins of one box that read one row or column of pixels, with their weights if they fit.
template <typename Axis>
struct Readers {
  using Real = typename Axis::Real;
  static constexpr int kMostWeights = 14;

  Axis axis;
  Range bins;
  Real weights[kMostWeights];

  __device__ Real WorkOutWeight(int p, int pixel) const {
    Real found = 0;
    axis[p].ForEachTap([&](int tap, Real weight) { found = tap == pixel ? weight : found; });
    return found;
  }

  __device__ void Find(const Axis& of, int pixel, bool with_weights) {
    axis = of;
    bins = BinsReaching(of, {pixel, pixel + 1});
    for (int k = 0; with_weights && k < Min(bins.size(), +kMostWeights); ++k) {
      weights[k] = WorkOutWeight(bins.begin + k, pixel);
    }
  }

  __device__ Real Weight(int p, int pixel) const {
    return p - bins.begin < kMostWeights ? weights[p - bins.begin] : WorkOutWeight(p, pixel);
  }
};

// The bins that read one position-sensitive group.
__device__ Range BinsOfGroup(int group, int groups, int bins) {
  return {(group * bins + groups - 1) / groups, ((group + 1) * bins + groups - 1) / groups};
}

// One thread's part of the gradient: packs of one group of one pixel, `step` channels apart.
template <typename T, typename Axis, typename Pack, bool mean>
struct Collector {
  using Real = typename Pack::Real;

  const RegionArgs& args;
  int y, x, map_width;
  Range is, js;
  int64_t first_channel, step;
  Pack sums[kPacksPerThread<Axis, mean>];

  template <typename Body>
  __device__ __forceinline__ void ForEachSum(Body body) {
    ROI_UNROLL for (int k = 0; k < kPacksPerThread<Axis, mean>; ++k) {
      const int64_t channel = first_channel + k * step;
      if (channel < args.channels) body(sums[k], channel);
    }
  }

  __device__ __forceinline__ void AddBox(int64_t box, const Readers<Axis>& rows,
                                         const Readers<Axis>& columns) {
    const Range box_is = rows.bins & is, box_js = columns.bins & js;
    for (int i = box_is.begin; i < box_is.end; ++i) {
      for (int j = box_js.begin; j < box_js.end; ++j) {
        const int64_t at = args.BinOffset(box, i, j);
        const T* upstream = static_cast<const T*>(args.pooled) + at;
        if constexpr (mean) {
          const Real weight = rows.Weight(i, y) * columns.Weight(j, x);
          if (weight == 0) continue;  // Also keeps an infinite gradient from pixels it never read.
          ForEachSum(
              [&](Pack& sum, int64_t c) { sum.AddScaled(weight, Pack::Load(upstream + c)); });
        } else {
          const auto candidates = CandidatesOf(rows.axis[i], columns.axis[j], map_width);
          candidates.ForEachRead({y, y + 1}, {x, x + 1}, [&](int index, int, int, Real weight) {
            ForEachSum([&](Pack& sum, int64_t c) {
              const auto winners = Pack::Indices::Load(args.argmax + at + c);
              sum.AddScaled(weight, Pack::Load(upstream + c).WonBy(index, winners));
            });
          });
        }
      }
    }
  }
};

struct Tile {
  int level;
  int64_t image;
  Range rows, columns;
};

// Calls `add(box, rows, columns)` with the readers of the tile's rows and columns, box by box.
template <typename Axis, typename Add>
__device__ __forceinline__ void ForEachBoxOn(const Tile& tile, const RegionArgs& args,
                                             const Plan& plan, bool with_weights, Add add) {
  __shared__ int hits[kThreads];
  __shared__ Readers<Axis> readers[kBoxesPerRound][2][kTile];
  const int thread = threadIdx.x;
  const int64_t end = plan.spans[tile.image].end;
  for (int64_t first = plan.spans[tile.image].begin; first < end; first += kThreads) {
    const Footprint print = first + thread < end ? plan.footprints[first + thread] : Footprint{-1};
    const int count = ListThreads(print.map == tile.level * args.layout.images + tile.image &&
                                      !(print.rows & tile.rows).empty() &&
                                      !(print.columns & tile.columns).empty(),
                                  hits);
    for (int done = 0; done < count; done += kBoxesPerRound) {
      int hit = thread;
      const int line = TakeDigit(hit, kTile), across = TakeDigit(hit, 2);
      const Range pixels = across ? tile.columns : tile.rows;
      if (done + hit < count && line < pixels.size()) {
        const Region<Axis> region = args.RegionOf<Axis>(first + hits[done + hit]);
        readers[hit][across][line].Find(region.AxisOf(across), pixels.begin + line, with_weights);
      }
      __syncthreads();
      for (int h = 0; h < Min(count - done, +kBoxesPerRound); ++h) {
        add(first + hits[done + h], readers[h][0], readers[h][1]);
      }
      __syncthreads();
    }
  }
}

// A pixel's work is cut into slots, one for a thread. Groups vary fastest, as they do in memory.
template <typename T, typename Axis, typename Pack, bool mean>
__device__ void SumTile(const RegionArgs& args, const Plan& plan, const Tile& tile,
                        int64_t first_slot, int64_t slots_per_group) {
  const RegionLayout& layout = args.layout;
  const int width = layout.levels[tile.level].size.width;
  int row = threadIdx.x;
  int64_t slot = first_slot + TakeDigit(row, kThreadsPerPixel);
  const int column = TakeDigit(row, kTile), group = TakeDigit(slot, layout.groups.area());
  const bool active =
      row < tile.rows.size() && column < tile.columns.size() && slot < slots_per_group;
  Collector<T, Axis, Pack, mean> collector = {
      args,
      active ? tile.rows.begin + row : 0,
      active ? tile.columns.begin + column : 0,
      width,
      BinsOfGroup(group / layout.groups.width, layout.groups.height, layout.bins.height),
      BinsOfGroup(group % layout.groups.width, layout.groups.width, layout.bins.width),
      slot * Pack::kChannels,
      slots_per_group * Pack::kChannels,
      {}};
  ForEachBoxOn<Axis>(tile, args, plan, mean,
                     [&](int64_t box, const Readers<Axis>* rows, const Readers<Axis>* columns) {
                       if (active) collector.AddBox(box, rows[row], columns[column]);
                     });
  if (!active) return;
  T* pixel = static_cast<T*>(args.map_gradients[tile.level]) +
             tile.image * args.image_elements(tile.level) +
             (int64_t{collector.y} * width + collector.x) * args.map_channels();
  collector.ForEachSum(
      [&](Pack& sum, int64_t c) { sum.Store(pixel + c * layout.groups.area() + group); });
}

ROI_HD int64_t CountTiles(const RegionLayout& layout, int level) {
  const Size size = layout.levels[level].size;
  return layout.images * CeilDiv(size.height, kTile) * CeilDiv(size.width, kTile);
}

// Coarse levels come first: their tiles meet the most boxes, and should not be left to the end.
__device__ Tile FindTile(const RegionLayout& layout, int64_t index) {
  int level = layout.level_count - 1;
  for (; index >= CountTiles(layout, level); --level) index -= CountTiles(layout, level);
  const Size size = layout.levels[level].size;
  const int x = TakeDigit(index, CeilDiv(size.width, kTile)) * kTile;
  const int y = TakeDigit(index, CeilDiv(size.height, kTile)) * kTile;
  return {
      level, index, {y, y + Min(+kTile, size.height - y)}, {x, x + Min(+kTile, size.width - x)}};
}

template <typename T, typename Axis, typename Pack, bool mean>
void MapGradient(const RegionArgs& args, Context& context) {
  const Plan plan = MakePlan<Axis>(args, context);
  const int64_t slots_per_group =
      CeilDiv(args.channels / Pack::kChannels, kPacksPerThread<Axis, mean>);
  const int64_t slabs = CeilDiv(slots_per_group * args.layout.groups.area(), kThreadsPerPixel);
  int64_t tiles = 0;
  for (int l = 0; l < args.layout.level_count; ++l) tiles += CountTiles(args.layout, l);
  ForEachTask(context, tiles * slabs, [=] __device__(int64_t task) {
    const int64_t first_slot = TakeDigit(task, slabs) * kThreadsPerPixel;
    SumTile<T, Axis, Pack, mean>(args, plan, FindTile(args.layout, task), first_slot,
                                 slots_per_group);
  });
}

}  // namespace

void RegionMapGradient(Cuda, const RegionArgs& args, Context& context) {
  WithRegionPack(args, [&](auto element, auto axis, auto pack) {
    using T = decltype(element);
    using Axis = decltype(axis);
    args.reduction == Reduction::kMean ? MapGradient<T, Axis, decltype(pack), true>(args, context)
                                       : MapGradient<T, Axis, decltype(pack), false>(args, context);
  });
}

}  // namespace roi
