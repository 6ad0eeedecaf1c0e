#include <algorithm>

#include "cc/kernels/cpu/memory.h"
#include "cc/kernels/cpu/parallel.h"
#include "cc/kernels/cpu/transpose.h"
#include "cc/kernels/region/cpu_common.h"

namespace roi {
namespace {

// Row `i` of a box's bins. A pack stays in registers across all taps of a bin and is stored once.
template <typename T, typename Axis>
__attribute__((flatten)) void MeanRow(const BoxTables<Axis>& box, int i, const T* map,
                                      Channels channels, T* pooled) {
  const auto row_taps = box.rows.TapsOf(i);
  for (int j = 0; j < box.columns.size(); ++j, pooled += channels.count) {
    const auto column_taps = box.columns.TapsOf(j);
    ForEachPack<RealOf<T>, 8>(channels, [&](auto sum, int64_t c) {
      for (const auto& y : row_taps) {
        const T* row = map + y.offset + c * channels.stride;
        for (const auto& x : column_taps)
          sum.AddScaled(y.weight * x.weight, sum.Load(row + x.offset));
      }
      sum.Store(pooled + c);
    });
  }
}

template <Reduction reduction, typename T, typename Axis>
__attribute__((flatten)) void MaxRow(const BoxTables<Axis>& box, int i, MapView<const T> map,
                                     int map_width, Channels channels, T* pooled, int32_t* argmax,
                                     int64_t at) {
  constexpr int kVectors = reduction == Reduction::kMax ? 8 : 4;  // An argmax needs registers too.
  for (int j = 0; j < box.columns.size(); ++j, at += channels.count) {
    const auto candidates = CandidatesOf(box.rows[i].bin, box.columns[j].bin, map_width);
    const auto group = map + (box.rows[i].group_offset + box.columns[j].group_offset);
    ForEachPack<RealOf<T>, kVectors>(channels, [&](auto pack, int64_t c) {
      PickCandidate<reduction, decltype(pack)>(candidates, group + c * channels.stride, pooled,
                                               argmax, at + c);
    });
  }
}

template <typename T, typename Axis>
void PoolBox(const RegionArgs& args, Channels channels, int64_t box, Range bin_rows,
             BoxTables<Axis>& tables) {
  T* const pooled = static_cast<T*>(args.pooled);
  const Region<Axis> region = args.RegionOf<Axis>(box);
  if (region.state != BoxState::kLive) {
    const int64_t begin = args.BinOffset(box, bin_rows.begin, 0);
    const int64_t end = args.BinOffset(box, bin_rows.end, 0);
    const bool is_gradient = args.reduction == Reduction::kAtArgmax;
    std::fill(pooled + begin, pooled + end, FromReal<T>(is_gradient ? 0 : region.filler()));
    if (args.reduction == Reduction::kMaxAndArgmax) {
      std::fill(args.argmax + begin, args.argmax + end, -1);
    }
    return;
  }
  const Size size = args.layout.levels[region.level].size;
  const MapView<const T> map = args.MapOf<T>(region.level, region.image);
  tables.Fill(args, region, bin_rows, {0, size.height});
  WithReduction(args.reduction, [&](auto reduction) {
    for (int i = bin_rows.begin; i < bin_rows.end; ++i) {
      const int64_t at = args.BinOffset(box, i, 0);
      if constexpr (reduction == Reduction::kMean) {
        MeanRow(tables, i, map.data, channels, pooled + at);
      } else {
        MaxRow<reduction>(tables, i, map, size.width, channels, pooled, args.argmax, at);
      }
    }
  });
}

template <typename T>
const T* Regroup(const RegionArgs& args, Context& context) {
  const int64_t pixels = args.layout.images * args.layout.levels[0].size.area();
  const int64_t depth = args.map_channels();
  const T* from = static_cast<const T*>(args.maps[0]);
  T* to = context.Scratch<T>(pixels * depth);
  PreferHugePages(to, pixels * depth * sizeof(T));
  ParallelFor(context, pixels, 2.0 * depth, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin * depth; at < end * depth; at += depth) {
      Transpose(from + at, args.channels, args.layout.groups.area(), to + at);
    }
  });
  return to;
}

template <typename T, typename Axis>
void Pool(RegionArgs args, Context& context) {
  const double reads = EstimateReads<Axis>(args);
  const ChannelOrder order(args, reads);
  if (order.regrouped) args.maps[0] = Regroup<T>(args, context);

  // The items are rows of bins, so that even one box is shared out.
  const int height = args.layout.bins.height;
  const int64_t items = args.box_count * height;
  const double cost = reads * (args.channels + kLanes<float>) / items;
  ParallelFor(context, items, cost, [&](int64_t begin, int64_t end) {
    BoxTables<Axis> tables(args.layout, order);
    for (int64_t box = begin / height; box * height < end; ++box) {
      const Range bin_rows = {int(Max<int64_t>(begin - box * height, 0)),
                              int(Min<int64_t>(end - box * height, height))};
      PoolBox<T>(args, order.channels, box, bin_rows, tables);
    }
  });
}

}  // namespace

void PoolRegions(ThisIsa, const RegionArgs& args, Context& context) {
  WithRegionTypes(args, [&](auto element, auto axis) {
    Pool<decltype(element), decltype(axis)>(args, context);
  });
}

}  // namespace roi
