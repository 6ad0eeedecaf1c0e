// The gradient of all five RoI ops by the maps, on the CPU. Each thread owns a band of rows (see
// bands.h), so there are no atomics.
#include <algorithm>

#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/common/cpu/transpose.h"
#include "cc/kernels/roi/bands.h"
#include "cc/kernels/roi/box_order.h"
#include "cc/kernels/roi/cpu_plan.h"
#include "cc/kernels/roi/cpu_row_totals.h"

namespace roi {
namespace {

// Each pixel collects from the bins that read it, so it is loaded and stored once for a box.
template <bool is_long, typename T, typename Real>
__attribute__((flatten, noinline)) void SumPixels(const MeanTables<Real>& tables, const T* upstream,
                                                  Real* sums, Lookahead ahead) {
  const int64_t stride = tables.channels.stride;
  const int64_t values =
      tables.rows.sums().size() * tables.columns.sums().size() * tables.channels.count;
  const int64_t bytes_per_value =
      Min<int64_t>((ahead.end - ahead.next) / Max<int64_t>(values, 1) + 1, 16);
  tables.template ForEachSum<is_long, Visits::kOnce>(
      upstream, 1, [&](const auto& sum, int64_t to, int64_t c) {
        using Pack = std::decay_t<decltype(sum)>;
        if (Pack::kChannels >= kLanes<Real>) ahead.Fetch(Pack::kChannels * bytes_per_value);
        Real* pixel = sums + to + c * stride;
        (sum + Pack::Load(pixel)).Store(pixel);
      });
}

// Fills the tables of taps. It is not inlined, so that all feature types share it.
template <typename Axis>
__attribute__((flatten, noinline)) void PlanPixels(BoxTables<Axis>& tables,
                                                   const Region<Axis>& region, Range rows,
                                                   int map_width) {
  tables.rows.OfPixels(region.rows, rows, tables.row_strides);
  tables.columns.OfPixels(region.columns, {0, map_width}, tables.column_strides);
}

template <typename T, typename Axis, typename Real>
void AddMeans(BoxTables<Axis>& tables, const Region<Axis>& region, Range rows, int map_width,
              const T* upstream, Real* sums, Lookahead ahead) {
  PlanPixels(tables, region, rows, map_width);
  tables.HasLongSums() ? SumPixels<true>(tables, upstream, sums, ahead)
                       : SumPixels<false>(tables, upstream, sums, ahead);
}

// Finds one bin's argmax again. The map is in the cache, so this is quicker than to write a whole
// argmax to memory in the forward pass and read it back.
template <typename T, typename Real>
ROI_HD void FindWinners(const CellCandidates<Real>& cells, MapView<const T> map, int64_t channels,
                        const T* upstream, int32_t* argmax) {
  ForEachPack<T, 4, Visits::kAtLeastOnce>({channels}, [&](auto pack, int64_t c) {
    Prefetch(upstream + c, pack.kChannels);
    typename decltype(pack)::Indices winners;
    MaximumOfBin<Reduction::kMaxAndArgmax, decltype(pack)>(cells, map + c, winners);
    winners.Store(argmax + c);
  });
}

// A box's `argmax` is null if it is to be found in `map`.
template <typename T, typename Axis, typename Real>
__attribute__((flatten)) void AddMaxima(BoxTables<Axis>& tables, const Region<Axis>& region,
                                        Range rows, int map_width, const T* upstream,
                                        const int32_t* argmax, MapView<const T> map,
                                        MapView<Real> sums) {
  const Channels channels = tables.channels;
  const Range is = BinsReaching(region.rows, rows);
  tables.bin_argmax.resize(channels.count);
  tables.ForEachBin(region, is, map_width, [&](const auto& candidates, int64_t group, int64_t bin) {
    const int32_t* const of_bin = argmax ? argmax + bin : tables.bin_argmax.data();
    if constexpr (!kIsSampled<Axis>) {
      if (!argmax)
        FindWinners(candidates, map, channels.count, upstream + bin, tables.bin_argmax.data());
      // Without a vector of channels, it is cheaper to go to each winner than to try each cell.
      if (channels.count < kLanes<float> || channels.stride > 1) {
        const Range ys = candidates.rows.cells & rows, xs = candidates.columns.cells;
        for (int64_t c = 0; c < channels.count; ++c) {
          const int y = of_bin[c] / map_width, x = of_bin[c] % map_width;
          if (!ys.Contains(y) || !xs.Contains(x)) continue;
          sums.At(y - rows.begin, x)[group + c * channels.stride] += ToReal(upstream[bin + c]);
        }
        return;
      }
    }
    ForEachPack<Real, 4, Visits::kOnce, kIsSampled<Axis> ? 4 : 2>(
        channels, [&](auto pack, int64_t c) {
          using Pack = decltype(pack);
          if (argmax) {
            Prefetch(upstream + bin + c, Pack::kChannels);
            Prefetch(of_bin + c, Pack::kChannels);
          }
          const auto gradient = Pack::Load(upstream + bin + c);
          const auto winners = Pack::Indices::Load(of_bin + c);
          candidates.ForEachRead(rows, {0, map_width}, [&](int index, int y, int x, Real weight) {
            Real* pixel = sums.At(y - rows.begin, x) + group + c * channels.stride;
            Pack sum = Pack::Load(pixel);
            sum.AddScaled(weight, gradient.WonBy(index, winners));
            sum.Store(pixel);
          });
        });
  });
}

// How many bins read a pixel, on average, along one axis of a box. In a maximum, each of them may
// add a term to that pixel.
template <typename Axis>
int BinsOnAPixel(const Axis& axis) {
  return CeilDiv(axis.bins, ReachOf(axis).size());
}

// The part of a box's upstream gradient to prefetch: roughly the rows of bins that reach `rows`. It
// is read only once, so otherwise every box would start with a wait for memory.
template <typename T>
Lookahead LookaheadFor(const RoiArgs& args, const BoxRows& box, Range rows) {
  const Range within = box.rows & rows;
  const auto start_of = [&](int y, int rounding) {
    const int i =
        (int64_t{y - box.rows.begin} * args.layout.bins.height + rounding) / box.rows.size();
    return reinterpret_cast<const char*>(static_cast<const T*>(args.upstream) +
                                         args.BinOffset(box.box, i, 0));
  };
  return {start_of(within.begin, 0), start_of(within.end, box.rows.size() - 1)};
}

template <typename T, typename Axis, typename Real = RealOf<T>>
void SumBand(const RoiArgs& args, const Band& band, BoxTables<Axis>& tables, Real* sums) {
  const int width = args.layout.levels[band.level].size.width;
  const MapView<Real> view = {sums, width * args.map_channels(), args.map_channels()};
  std::fill_n(sums, band.rows.size() * view.row_stride, Real(0));
  tables.SetMapWidth(width);
  RowTotals<Real> totals(sums, band.rows, view.row_stride);
  const auto from = [&](const BoxRows* entry) {
    return std::find_if(entry, band.last_box,
                        [&](const BoxRows& box) { return !(box.rows & band.rows).empty(); });
  };
  for (const BoxRows *entry = from(band.first_box), *next; entry != band.last_box; entry = next) {
    next = from(entry + 1);
    const Region<Axis> region = args.RegionOf<Axis>(entry->box);
    const int64_t at = args.BinOffset(entry->box, 0, 0);
    const T* upstream = static_cast<const T*>(args.upstream) + at;
    if (args.reduction == Reduction::kMean) {
      AddMeans(tables, region, band.rows, width, upstream, sums,
               next == band.last_box ? Lookahead{} : LookaheadFor<T>(args, *next, band.rows));
      totals.Count(entry->rows & band.rows, 1);
    } else {
      AddMaxima(tables, region, band.rows, width, upstream,
                args.given_argmax ? args.given_argmax + at : nullptr,
                args.MapOf<T>(band.level, band.image), view);
      totals.Count(entry->rows & band.rows,
                   BinsOnAPixel(region.rows) * BinsOnAPixel(region.columns));
    }
  }
  totals.Restore();
}

// Puts the channels of each pixel back in the user's order.
template <typename T>
void Ungroup(const RoiArgs& args, const ChannelOrder& order, const Band& band) {
  T* const gradient = static_cast<T*>(args.map_gradients[0]);
  const int64_t top = band.image * args.layout.levels[0].size.height;
  std::vector<T> pixel(args.map_channels());
  const auto ungroup = [&](int64_t at, int64_t first, int64_t count) {
    T* const sums = gradient + at + first * args.channels;
    std::copy_n(sums, count * args.channels, pixel.data());
    std::fill_n(sums, count * args.channels, T{});
    Transpose(pixel.data(), args.channels, count, args.channels, gradient + at + first,
              args.layout.groups.area());
  };
  order.ForEachPixel(args, top + band.rows.begin, top + band.rows.end, ungroup);
}

template <typename Axis>
std::vector<BoxRows> RowsOfBoxes(const RoiArgs& args) {
  std::vector<BoxRows> boxes;
  boxes.reserve(args.box_count);
  const std::vector<int64_t> order = OrderForCache(args);
  for (int64_t k = 0; k < args.box_count; ++k) {
    const int64_t box = order.empty() ? k : order[k];
    const Region<Axis> region = args.RegionOf<Axis>(box);
    if (region.state != BoxState::kLive) continue;
    const Range rows = ReachOf(region.rows);
    if (rows.empty() || ReachOf(region.columns).empty()) continue;
    const int64_t map = region.level * args.layout.images + region.image;
    boxes.push_back({map, box, rows, float(ReadsOf(args, region))});
  }
  return boxes;
}

template <typename T, typename Axis>
void MapGradient(const RoiArgs& args, Context& context) {
  std::vector<BoxRows> boxes = RowsOfBoxes<Axis>(args);
  const std::vector<Band> bands = CutBands(args, context, boxes);
  const double reads = EstimateReads<Axis>(args);
  const auto order = ChannelOrder::For<Axis>(args, reads);

  double cost = reads * (args.channels + kLanes<float>);
  for (int l = 0; l < args.layout.level_count; ++l)
    cost += args.layout.images * args.image_elements(l);
  ParallelFor(context, bands.size(), cost / bands.size(), [&](int64_t begin, int64_t end) {
    BoxTables<Axis> tables(args, order);
    std::vector<Floats> wide_sums;  // Of vectors, for their alignment.
    for (int64_t b = begin; b < end; ++b) {
      const Band& band = bands[b];
      const int64_t row_stride = args.layout.levels[band.level].size.width * args.map_channels();
      const int64_t count = band.rows.size() * row_stride;
      T* gradient = static_cast<T*>(args.map_gradients[band.level]) +
                    band.image * args.image_elements(band.level) + band.rows.begin * row_stride;
      if constexpr (kIsHalf<T>) {
        wide_sums.resize(Max<size_t>(wide_sums.size(), CeilDiv(count, kLanes<float>)));
        float* sums = reinterpret_cast<float*>(wide_sums.data());
        SumBand<T>(args, band, tables, sums);
        Narrow(sums, count, gradient);
      } else {
        SumBand<T>(args, band, tables, gradient);
      }
      if (order.regrouped) Ungroup<T>(args, order, band);
    }
  });
}

}  // namespace

void RoiMapGradient(ThisIsa, const RoiArgs& args, Context& context) {
  WithRoiTypes(args, [&](auto element, auto axis) {
    MapGradient<decltype(element), decltype(axis)>(args, context);
  });
}

}  // namespace roi
