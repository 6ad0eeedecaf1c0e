// What the forward and the gradient loops share.
#pragma once

#include "cc/kernels/cpu/pack.h"
#include "cc/kernels/region/op.h"

namespace roi {
inline namespace ROI_ISA {

// About how many pixels a box reads in one channel.
template <typename Axis>
double ReadsOf(const RegionArgs& args, const Region<Axis>& region) {
  const RegionLayout& layout = args.layout;
  const bool sparse = layout.sampled && layout.sampling.ratio > 0;
  const auto along = [&](const Axis& axis) {
    const double dense = ReachOf(axis).size() + axis.bins;
    return sparse ? Min(dense, 2.0 * layout.sampling.ratio * axis.bins) : dense;
  };
  return along(region.rows) * along(region.columns);
}

// The same for all boxes together, from a spread of them.
template <typename Axis>
double EstimateReads(const RegionArgs& args) {
  const int64_t step = args.box_count / 32 + 1;
  double reads = 0;
  for (int64_t box = 0; box < args.box_count; box += step) {
    const Region<Axis> region = args.RegionOf<Axis>(box);
    reads += region.state == BoxState::kLive ? ReadsOf(args, region) : args.layout.bins.area();
  }
  return reads * step;
}

// Where a pixel keeps the channels of each position-sensitive group. As users store them, a
// group's channels are scattered. Regrouping makes them adjacent, for vectors, but costs a pass
// over the map, which only enough boxes repay.
struct ChannelOrder {
  bool regrouped;
  Channels channels;
  int64_t group_stride;

  ChannelOrder(const RegionArgs& args, double reads) {
    constexpr double kScatteredReadCost = 4;  // In elements regrouped.
    const int64_t groups = args.layout.groups.area();
    const double map_cells = double(args.layout.images) * args.layout.levels[0].size.area();
    regrouped = groups > 1 && args.channels > 1 && reads * kScatteredReadCost > map_cells * groups;
    channels = {args.channels, regrouped ? 1 : groups};
    group_stride = regrouped ? args.channels : 1;
  }
};

// The bins of one axis of a box, worked out once for all channels and all bins of the other axis.
template <typename Axis>
class BinTable {
 public:
  using Real = typename Axis::Real;

  struct Tap {
    int64_t offset;  // In elements, from the start of the map. It includes the bin's group.
    Real weight;
  };
  struct Taps {
    const Tap *first, *last;
    const Tap* begin() const { return first; }
    const Tap* end() const { return last; }
  };
  struct Entry {
    typename Axis::Bin bin;
    int64_t group_offset;
    size_t first_tap, last_tap;
  };

  // The axis has `groups` groups, each `group_stride` elements after the one before.
  BinTable(int bins, int groups, int64_t group_stride) : entries_(bins) {
    for (int p = 0; p < bins; ++p) entries_[p].group_offset = p * groups / bins * group_stride;
  }

  // Fills in `bins`. Means need the taps too: those on `pixels`, counted from the first of these.
  void Fill(const Axis& axis, Range bins, bool with_taps, Range pixels, int64_t pixel_stride) {
    taps_.clear();
    for (int p = bins.begin; p < bins.end; ++p) {
      Entry& entry = entries_[p];
      entry.bin = axis[p];
      if (!with_taps) continue;
      entry.first_tap = taps_.size();
      entry.bin.ForEachTap([&](int pixel, Real weight) {
        if (!pixels.Contains(pixel)) return;
        Tap& tap = taps_.emplace_back();
        tap.offset = (pixel - pixels.begin) * pixel_stride + entry.group_offset;
        tap.weight = weight;
      });
      entry.last_tap = taps_.size();
    }
  }

  int size() const { return entries_.size(); }
  const Entry& operator[](int p) const { return entries_[p]; }
  Taps TapsOf(int p) const {
    return {taps_.data() + entries_[p].first_tap, taps_.data() + entries_[p].last_tap};
  }

 private:
  std::vector<Entry> entries_;
  std::vector<Tap> taps_;
};

template <typename Axis>
struct BoxTables {
  BinTable<Axis> rows, columns;

  BoxTables(const RegionLayout& layout, const ChannelOrder& order)
      : rows(layout.bins.height, layout.groups.height, layout.groups.width * order.group_stride),
        columns(layout.bins.width, layout.groups.width, order.group_stride) {}

  // Prepares the rows of bins in `bin_rows`, for the rows of the map in `pixel_rows`.
  void Fill(const RegionArgs& args, const Region<Axis>& region, Range bin_rows, Range pixel_rows) {
    const int width = args.layout.levels[region.level].size.width;
    const bool mean = args.reduction == Reduction::kMean;
    rows.Fill(region.rows, bin_rows, mean, pixel_rows, width * args.map_channels());
    columns.Fill(region.columns, {0, columns.size()}, mean, {0, width}, args.map_channels());
  }
};

}  // namespace ROI_ISA
}  // namespace roi
