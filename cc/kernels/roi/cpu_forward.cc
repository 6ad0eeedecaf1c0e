// The forward pass of all five RoI ops on the CPU. The inner loop of a mean is in cpu_mean_loop.h,
// and that of a maximum in common/geometry/maximum.h.
#include <algorithm>

#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/common/cpu/transpose.h"
#include "cc/kernels/roi/box_order.h"
#include "cc/kernels/roi/cpu_plan.h"

namespace roi {
namespace {

// Writes the means of a box's bins. Each form is a function of its own, so that the compensated one
// (`is_long`) costs the plain one no registers.
template <bool is_long, typename T>
__attribute__((flatten, noinline)) void SumBins(const MeanTables<RealOf<T>>& tables, const T* map,
                                                ResultOf<T>* pooled, bool non_temporal) {
  tables.template ForEachSum<is_long, Visits::kAtLeastOnce>(
      map, tables.channels.stride,
      [=](const auto& sum, int64_t to, int64_t c) { sum.Store(pooled + to + c, non_temporal); });
}

// Fills the tables of taps. It is not inlined, so that all feature types share it.
template <typename Axis>
__attribute__((flatten, noinline)) void PlanBins(BoxTables<Axis>& tables,
                                                 const Region<Axis>& region, Range is) {
  tables.rows.OfBins(region.rows, is, tables.row_strides);
  tables.columns.OfBins(region.columns, {0, region.columns.bins}, tables.column_strides);
}

template <typename T, typename Axis>
void Means(BoxTables<Axis>& tables, const Region<Axis>& region, Range is, const T* map,
           ResultOf<T>* pooled, bool non_temporal) {
  PlanBins(tables, region, is);
  tables.HasLongSums() ? SumBins<true>(tables, map, pooled, non_temporal)
                       : SumBins<false>(tables, map, pooled, non_temporal);
}

template <Reduction reduction, typename T, typename Axis>
__attribute__((flatten)) void Maxima(BoxTables<Axis>& tables, const Region<Axis>& region, Range is,
                                     MapView<const T> map, int map_width, MaximumBuffers<T> buffers,
                                     int64_t at) {
  // An argmax needs registers too. A second derivative is so rare that it gets two pack widths.
  constexpr bool kIsRare = reduction == Reduction::kAtArgmax;
  constexpr int kVectors = kIsRare ? 1 : reduction == Reduction::kMax && !kIsSampled<Axis> ? 8 : 4;
  constexpr int kStep = kIsRare ? 16 : kIsSampled<Axis> ? 4 : 2;
  const Channels channels = tables.channels;
  tables.ForEachBin(region, is, map_width, [&](const auto& candidates, int64_t group, int64_t bin) {
    ForEachPack<T, kVectors, Visits::kAtLeastOnce, kStep>(channels, [&](auto pack, int64_t c) {
      TakeMaximum<reduction, decltype(pack)>(candidates, map + (group + c * channels.stride),
                                             buffers, at + bin + c);
    });
  });
}

// Pools the rows `is` of a box's bins.
template <typename T, typename Axis>
void PoolBox(const RoiArgs& args, int64_t box, Range is, bool non_temporal,
             BoxTables<Axis>& tables) {
  auto* const pooled = static_cast<ResultOf<T>*>(args.pooled);
  const Region<Axis> region = args.RegionOf<Axis>(box);
  if (region.state != BoxState::kLive) {
    const int64_t begin = args.BinOffset(box, is.begin, 0), end = args.BinOffset(box, is.end, 0);
    std::fill(pooled + begin, pooled + end,
              FromReal<ResultOf<T>>(args.is_gradient ? 0 : region.fill_value()));
    if (args.reduction == Reduction::kMaxAndArgmax) {
      std::fill(args.argmax + begin, args.argmax + end, -1);
    }
    return;
  }
  const int width = args.layout.levels[region.level].size.width;
  const MapView<const T> map = args.MapOf<T>(region.level, region.image);
  const int64_t at = args.BinOffset(box, 0, 0);
  tables.SetMapWidth(width);
  if constexpr (std::is_same_v<T, uint8_t>) {
    const Range rows = Hull(region.rows.Reach(is.begin), region.rows.Reach(is.end - 1));
    tables.channels.is_rgb = args.channels == 3 && rows.end < args.layout.levels[0].size.height;
  }
  WithReduction(args.reduction, [&](auto reduction) {
    if constexpr (reduction == Reduction::kMean) {
      Means(tables, region, is, map.data, pooled + at, non_temporal);
    } else if constexpr (reduction == Reduction::kMax || std::is_same_v<T, ResultOf<T>>) {
      Maxima<reduction>(tables, region, is, map, width,
                        {args.given_argmax, pooled, args.argmax, non_temporal}, at);
    }
  });
}

template <typename T>
const T* Regroup(const RoiArgs& args, const ChannelOrder& order, Context& context) {
  const int64_t rows = args.layout.images * args.layout.levels[0].size.height;
  const int64_t row_elements = args.layout.levels[0].size.width * args.map_channels();
  const T* from = static_cast<const T*>(args.maps[0]);
  T* to = context.Scratch<T>(rows * row_elements);
  ParallelFor(context, rows, row_elements, [&](int64_t begin, int64_t end) {
    order.ForEachPixel(args, begin, end, [&](int64_t at, int64_t first, int64_t count) {
      Prefetch<4096>(from + at, args.map_channels());  // It is not read in order.
      Transpose(from + at + first, args.layout.groups.area(), args.channels, count,
                to + at + first * args.channels, args.channels);
    });
  });
  return to;
}

template <typename T, typename Axis>
void Pool(RoiArgs args, Context& context) {
  const double reads = EstimateReads<Axis>(args);
  const auto order = ChannelOrder::For<Axis>(args, reads);
  if constexpr (std::is_same_v<T, ResultOf<T>>) {
    if (order.regrouped) args.maps[0] = Regroup<T>(args, order, context);
  }

  const std::vector<int64_t> boxes = OrderForCache(args);
  const bool non_temporal = ShouldBypassCache<ResultOf<T>>(
      args.BinOffset(args.box_count, 0, 0), args.channels, {args.pooled, args.argmax});

  // The items are rows of bins, so that even one box is shared out.
  const int height = args.layout.bins.height;
  const int64_t items = args.box_count * height;
  const double cost = reads * (args.channels + kLanes<float>) / items;
  ParallelFor(context, items, cost, [&](int64_t begin, int64_t end) {
    BoxTables<Axis> tables(args, order);
    ForEachGroup(begin, end, height, [&](int64_t box, Range bin_rows) {
      PoolBox<T>(args, boxes.empty() ? box : boxes[box], bin_rows, non_temporal, tables);
    });
    if (non_temporal) FenceNonTemporalStores();
  });
}

}  // namespace

void PoolRois(ThisIsa, const RoiArgs& args, Context& context) {
  if (args.type == DType::kUInt8) return Pool<uint8_t, SampledAxis<float>>(args, context);
  WithRoiTypes(args, [&](auto element, auto axis) {
    Pool<decltype(element), decltype(axis)>(args, context);
  });
}

}  // namespace roi
