#include <algorithm>

#include "cc/kernels/cpu/parallel.h"
#include "cc/kernels/cpu/transpose.h"
#include "cc/kernels/region/bands.h"
#include "cc/kernels/region/cpu_common.h"

namespace roi {
namespace {

template <typename Pack, typename Real>
ROI_HD void AddTo(Real* sums, Real weight, const Pack& gradient) {
  Pack sum = Pack::Load(sums);
  sum.AddScaled(weight, gradient);
  sum.Store(sums);
}

// Adds the gradient of row `i` of a box's bins to the sums of a band.
template <typename T, typename Axis, typename Real>
__attribute__((flatten)) void SpreadMeanRow(const BoxTables<Axis>& box, int i, const T* upstream,
                                            Channels channels, Real* sums) {
  const auto row_taps = box.rows.TapsOf(i);
  if (row_taps.first == row_taps.last) return;
  for (int j = 0; j < box.columns.size(); ++j, upstream += channels.count) {
    const auto column_taps = box.columns.TapsOf(j);
    ForEachPack<Real, 8>(channels, [&](auto pack, int64_t c) {
      const auto gradient = pack.Load(upstream + c);
      for (const auto y : row_taps) {
        Real* row = sums + y.offset + c * channels.stride;
        for (const auto x : column_taps) AddTo(row + x.offset, y.weight * x.weight, gradient);
      }
    });
  }
}

template <typename T, typename Axis, typename Real>
__attribute__((flatten)) void SpreadMaxRow(const BoxTables<Axis>& box, int i, const T* upstream,
                                           const int32_t* argmax, Channels channels, Range rows,
                                           int map_width, MapView<Real> sums) {
  for (int j = 0; j < box.columns.size(); ++j) {
    const auto candidates = CandidatesOf(box.rows[i].bin, box.columns[j].bin, map_width);
    const auto group = sums + (box.rows[i].group_offset + box.columns[j].group_offset);
    ForEachPack<Real, 4>(channels, [&](auto pack, int64_t c) {
      using Pack = decltype(pack);
      const auto gradient = Pack::Load(upstream + j * channels.count + c);
      const auto winners = Pack::Indices::Load(argmax + j * channels.count + c);
      candidates.ForEachRead(rows, {0, map_width}, [&](int index, int y, int x, Real weight) {
        Real* to = group.At(y - rows.begin, x) + c * channels.stride;
        AddTo(to, weight, gradient.WonBy(index, winners));
      });
    });
  }
}

template <typename T, typename Axis, typename Real = RealOf<T>>
void SumBand(const RegionArgs& args, Channels channels, const Band& band, BoxTables<Axis>& tables,
             Real* sums) {
  const int width = args.layout.levels[band.level].size.width;
  const MapView<Real> view = {sums, width * args.map_channels(), args.map_channels()};
  std::fill_n(sums, band.rows.size() * view.row_stride, Real(0));
  for (const BoxRows* entry = band.first_box; entry != band.last_box; ++entry) {
    if ((entry->rows & band.rows).empty()) continue;
    const Region<Axis> region = args.RegionOf<Axis>(entry->box);
    const Range bin_rows = BinsReaching(region.rows, band.rows);
    tables.Fill(args, region, bin_rows, band.rows);
    for (int i = bin_rows.begin; i < bin_rows.end; ++i) {
      const int64_t at = args.BinOffset(entry->box, i, 0);
      const T* upstream = static_cast<const T*>(args.pooled) + at;
      if (args.reduction == Reduction::kMean) {
        SpreadMeanRow(tables, i, upstream, channels, sums);
      } else {
        SpreadMaxRow(tables, i, upstream, args.argmax + at, channels, band.rows, width, view);
      }
    }
  }
}

template <typename T>
void Narrow(const RealOf<T>* from, int64_t count, T* to) {
  ForEachPack<RealOf<T>, 4>({count},
                            [&](auto pack, int64_t i) { pack.Load(from + i).Store(to + i); });
}

// Puts the channels of each pixel back in the user's order.
template <typename T>
void Ungroup(const RegionArgs& args, int64_t count, T* pixels) {
  std::vector<T> pixel(args.map_channels());
  for (int64_t at = 0; at < count; at += pixel.size()) {
    std::copy_n(pixels + at, pixel.size(), pixel.data());
    Transpose(pixel.data(), args.layout.groups.area(), args.channels, pixels + at);
  }
}

template <typename Axis>
std::vector<BoxRows> RowsOfBoxes(const RegionArgs& args) {
  std::vector<BoxRows> boxes;
  boxes.reserve(args.box_count);
  for (int64_t box = 0; box < args.box_count; ++box) {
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
void MapGradient(const RegionArgs& args, Context& context) {
  std::vector<BoxRows> boxes = RowsOfBoxes<Axis>(args);
  const std::vector<Band> bands = CutBands(args, context, boxes);
  const double reads = EstimateReads<Axis>(args);
  const ChannelOrder order(args, reads);

  double cost = reads * (args.channels + kLanes<float>);
  for (int l = 0; l < args.layout.level_count; ++l) {
    cost += args.layout.images * args.image_elements(l);
  }
  ParallelFor(context, bands.size(), cost / bands.size(), [&](int64_t begin, int64_t end) {
    BoxTables<Axis> tables(args.layout, order);
    std::vector<RealOf<T>> wide_sums;
    for (int64_t b = begin; b < end; ++b) {
      const Band& band = bands[b];
      const int64_t row_stride = args.layout.levels[band.level].size.width * args.map_channels();
      const int64_t count = band.rows.size() * row_stride;
      T* gradient = static_cast<T*>(args.map_gradients[band.level]) +
                    band.image * args.image_elements(band.level) + band.rows.begin * row_stride;
      if constexpr (kIsHalf<T>) {
        wide_sums.resize(count);
        SumBand<T>(args, order.channels, band, tables, wide_sums.data());
        Narrow(wide_sums.data(), count, gradient);
      } else {
        SumBand<T>(args, order.channels, band, tables, gradient);
      }
      if (order.regrouped) Ungroup(args, count, gradient);
    }
  });
}

}  // namespace

void RegionMapGradient(ThisIsa, const RegionArgs& args, Context& context) {
  WithRegionTypes(args, [&](auto element, auto axis) {
    MapGradient<decltype(element), decltype(axis)>(args, context);
  });
}

}  // namespace roi
