// What the CPU kernels decide before they start: how much work a call is, which order to read
// position-sensitive channels in, and the tables that a thread keeps for each box.
#pragma once

#include <numeric>

#include "cc/kernels/roi/cpu_mean_loop.h"
#include "cc/kernels/roi/op.h"

namespace roi {
inline namespace ROI_ISA {

// About how many pixels a box reads in one channel.
template <typename Axis>
double ReadsOf(const RoiArgs& args, const Region<Axis>& region) {
  const RegionLayout& layout = args.layout;
  const bool sparse = layout.sampled && layout.sampling.ratio > 0;
  const auto along = [&](const Axis& axis) {
    const double dense = ReachOf(axis).size() + axis.bins;
    return sparse ? Min(dense, 2.0 * layout.sampling.ratio * axis.bins) : dense;
  };
  return along(region.rows) * along(region.columns);
}

// ReadsOf for all boxes together, estimated from about 32 of them.
template <typename Axis>
double EstimateReads(const RoiArgs& args) {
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
// over the pixels that are read, which only boxes that overlap enough repay.
struct ChannelOrder {
  bool regrouped;
  Channels channels;
  int64_t group_stride;
  // For each row of each image, and each row of groups, the columns where a box may read those.
  std::vector<Range> regrouped_columns;

  template <typename Axis>
  static ChannelOrder For(const RoiArgs& args, double reads) {
    constexpr double kScatteredReadCost = 3;  // In elements regrouped.
    const int64_t groups = args.layout.groups.area();
    const ChannelOrder as_stored = {false, {args.channels, groups}, 1};
    const Size size = args.layout.levels[0].size;
    // Under four channels are too few for a vector, both to regroup and to sum.
    if (groups == 1 || args.channels < 4 || size.area() == 0) return as_stored;

    const int group_rows = args.layout.groups.height;
    std::vector<Range> columns(args.layout.images * size.height * group_rows, {size.width, 0});
    for (int64_t box = 0; box < args.box_count; ++box) {
      const Region<Axis> region = args.RegionOf<Axis>(box);
      if (region.state != BoxState::kLive) continue;
      const Range xs = ReachOf(region.columns);
      for (int i = 0; i < region.rows.bins; ++i) {
        const Range ys = region.rows.Reach(i);
        const int64_t first = region.image * size.height * group_rows + args.layout.GroupRow(i);
        for (int64_t y = ys.begin; y < ys.end; ++y) {
          columns[first + y * group_rows] = Hull(columns[first + y * group_rows], xs);
        }
      }
    }
    double regrouped = 0;
    for (const Range& xs : columns) regrouped += Max(xs.size(), 0);
    if (reads * kScatteredReadCost <= regrouped * args.layout.groups.width) return as_stored;
    return {true, {args.channels, 1}, args.channels, std::move(columns)};
  }

  // Calls `body(offset, first_group, group_count)` for each regrouped pixel in these rows, counted
  // through all images. No box reads the pixel's other groups.
  template <typename Body>
  void ForEachPixel(const RoiArgs& args, int64_t first_row, int64_t last_row, Body body) const {
    const Size groups = args.layout.groups;
    const int width = args.layout.levels[0].size.width;
    for (int64_t row = first_row; row < last_row; ++row) {
      const Range* const columns = regrouped_columns.data() + row * groups.height;
      const Range xs = std::accumulate(columns, columns + groups.height, columns[0],
                                       [](Range a, Range b) { return Hull(a, b); });
      for (int x = xs.begin; x < xs.end; ++x) {
        Range read = {0, groups.height};
        while (!read.empty() && !columns[read.begin].Contains(x)) ++read.begin;
        while (!read.empty() && !columns[read.end - 1].Contains(x)) --read.end;
        if (read.empty()) continue;
        body((row * width + x) * args.map_channels(), int64_t{read.begin} * groups.width,
             int64_t{read.size()} * groups.width);
      }
    }
  }
};

// A maximum over samples is rare, and its loop is long, so it is compiled for fewer pack widths.
template <typename Axis>
constexpr bool kIsSampled = std::is_same_v<Axis, SampledAxis<typename Axis::Real>>;

// A thread's working memory for the box that it is on.
template <typename Axis>
struct BoxTables : MeanTables<typename Axis::Real> {
  AxisStrides row_strides, column_strides;
  std::vector<typename Axis::Bin> column_bins;  // For a maximum.
  std::vector<int32_t> bin_argmax;              // For its gradient.

  BoxTables(const RoiArgs& args, const ChannelOrder& order) {
    this->channels = order.channels;
    const Size bins = args.layout.bins, groups = args.layout.groups;
    column_strides = {args.map_channels(), order.group_stride, args.channels, groups.width};
    row_strides = {0, groups.width * order.group_stride, bins.width * args.channels, groups.height};
  }

  void SetMapWidth(int width) { row_strides.pixel = width * column_strides.pixel; }

  // Calls `body(candidates, group_offset, bin_offset)` for each bin in the rows `is`.
  template <typename Body>
  ROI_HD void ForEachBin(const Region<Axis>& region, Range is, int map_width, Body body) {
    column_bins.resize(region.columns.bins);
    for (int j = 0; j < region.columns.bins; ++j) column_bins[j] = region.columns[j];
    for (int i = is.begin; i < is.end; ++i) {
      const typename Axis::Bin row = region.rows[i];
      const int64_t row_group = row_strides.GroupOffset(i, region.rows.bins);
      for (int j = 0; j < region.columns.bins; ++j) {
        body(CandidatesOf(row, column_bins[j], map_width),
             row_group + column_strides.GroupOffset(j, region.columns.bins),
             i * row_strides.bin + j * column_strides.bin);
      }
    }
  }
};

}  // namespace ROI_ISA
}  // namespace roi
