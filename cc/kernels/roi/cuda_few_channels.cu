// The gradient of maps with few channels. A thread has all channels of one row of a tile, and goes
// through that row's bins on its own, with no barrier. Tiles with long lists of bins have been cut
// into runs, and are left to cuda_gradient.cu.
#include "cc/kernels/roi/cuda_channels.h"
#include "cc/kernels/roi/cuda_rotated.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(sum_rows_of_tiles);

template <typename T, typename Axis, typename BinGradient>
__device__ void SumRow(const RoiArgs& args, const TilePlan& plan, int64_t index, int row) {
  using Channels = ScatteredChannels<RealOf<T>, 4>;
  using Pack = typename Channels::Pack;
  const TileWork work = plan.work[index];
  Tile line = plan.grid.Find(args.layout, index);
  if (work.runs > 0 || row >= line.rows.size()) return;
  line.rows = {line.rows.begin + row, line.rows.begin + row + 1};
  const TileRow at = {0, line.rows.begin, line.columns.begin,
                      args.layout.levels[line.level].size.width};
  const Channels channels(args, 0);

  Pack sums[kTileSide] = {};
  for (int64_t box = work.first_box; box < int64_t(work.end_box); ++box) {
    if (!plan.footprints[box].Touches(line)) continue;
    const auto region = Placed<Axis>::Of(args, box);
    const auto [is, js] = BinsOn(region, args.layout.bins, line.rows, line.columns);
    ROI_ROLLED for (int i = is.begin; i < is.end && !js.empty(); ++i) {
      ROI_ROLLED for (int j = js.begin; j < js.end; ++j) {
        BinGradient gradient;
        if (!(gradient.Set(region, i, j, line) & 1)) continue;
        const int64_t offset = args.BinOffset(box, i, j);
        typename Pack::Indices winners;
        if (BinGradient::kNeedsArgmax) {
          winners = channels.template Load<typename Pack::Indices>(args.given_argmax + offset);
        }
        const T* upstream = static_cast<const T*>(args.upstream) + offset;
        gradient.AddTo(sums, at, channels.template Load<Pack>(upstream), winners);
      }
    }
  }
  ROI_UNROLL for (int column = 0; column < kTileSide; ++column) {
    if (column >= line.columns.size()) continue;
    channels.Store(sums[column], line.GradientAt<T>(args, 0, column));
  }
}

template <typename T, typename Axis, typename BinGradient>
void SumRows(const RoiArgs& args, const TilePlan& plan, Context& context) {
  ForEachItem<sum_rows_of_tiles, sizeof(T) == 8 ? 1 : 2>(
      context, plan.grid.count * kTileSide, [=] __device__(int64_t item) {
        SumRow<T, Axis, BinGradient>(args, plan, item / kTileSide, item % kTileSide);
      });
}

}  // namespace

void SumTilesByRows(const RoiArgs& args, const TilePlan& plan, Context& context) {
  WithBinGradient(args, [&](auto element, auto axis, auto gradient) {
    SumRows<decltype(element), decltype(axis), decltype(gradient)>(args, plan, context);
  });
}

}  // namespace roi
