// The plan for the gradient of the maps, which a block works out a tile of pixels at a time.
//
// A tile's work is the list of bins that read it, ordered by box, row and column. A long list is
// cut into runs for different blocks, whose partial sums are then added in order. Only counts
// decide the cuts, so the bits are the same on every run.
//
// Say that box 0 has 2 x 3 bins on a tile, box 1 none, and boxes 2 and 3 have 7 x 7 each. The list
// has 104 bins, and the boxes start at 0, 6, 6 and 55. With at most 64 in a run, one block takes
// 0 to 51 and another 52 to 103. The list is never stored: the second block counts the boxes' bins
// again, and finds that number 52 is bin 52 - 6 = 46 of box 2, in row 6 and column 4.
#pragma once

#include "cc/kernels/common/cuda/launch.h"
#include "cc/kernels/roi/op.h"

namespace roi {

constexpr int kTileSide = 4;
constexpr int kTilePixels = kTileSide * kTileSide;

// The pixels of line number `tile` of tiles, along an axis of `length`.
ROI_HD Range PixelsOfTile(int tile, int length) {
  return {tile * kTileSide, tile * kTileSide + Min(+kTileSide, length - tile * kTileSide)};
}

struct Tile {
  int level;
  int64_t image;
  Range rows, columns;

  // Where the gradient of the tile's pixel (row, column) starts.
  template <typename T>
  __device__ T* GradientAt(const RoiArgs& args, int row, int column) const {
    const int64_t width = args.layout.levels[level].size.width;
    return static_cast<T*>(args.map_gradients[level]) + image * args.image_elements(level) +
           ((rows.begin + row) * width + columns.begin + column) * args.map_channels();
  }
};

// Numbers the tiles of all maps. Coarse levels come first: their tiles meet the most boxes, and
// should not be left to the end.
struct TileGrid {
  int64_t count = 0;
  int64_t first[kMaxLevels];
  Size sizes[kMaxLevels];

  explicit TileGrid(const RegionLayout& layout) {
    for (int level = layout.level_count - 1; level >= 0; --level) {
      const Size map = layout.levels[level].size;
      sizes[level] = {int(CeilDiv(map.height, kTileSide)), int(CeilDiv(map.width, kTileSide))};
      first[level] = count;
      count += layout.images * sizes[level].area();
    }
  }

  __device__ int64_t IndexOf(int level, int64_t image, int row, int column) const {
    return first[level] + (image * sizes[level].height + row) * sizes[level].width + column;
  }

  __device__ Tile Find(const RegionLayout& layout, int64_t index) const {
    int level = 0;
    while (first[level] > index) ++level;
    index -= first[level];
    const int column = DivMod(index, sizes[level].width), row = DivMod(index, sizes[level].height);
    const Size map = layout.levels[level].size;
    return {level, index, PixelsOfTile(row, map.height), PixelsOfTile(column, map.width)};
  }
};

// A rectangle that holds all pixels that a box reads. It is empty for a box that is not live.
struct Footprint {
  int64_t image;
  int level;
  Range rows, columns;

  __device__ bool Touches(const Tile& tile) const {
    return image == tile.image && level == tile.level && !(rows & tile.rows).empty() &&
           !(columns & tile.columns).empty();
  }
};

// The bins of one box that may read a rectangle of pixels.
struct BinGrid {
  Range is, js;

  __device__ int count() const { return is.empty() || js.empty() ? 0 : is.size() * js.size(); }
};

// All that the tiles ask about an axis-aligned box. cuda_rotated.h answers for rotated ones.
template <typename Axis>
struct Placed {
  static __device__ Region<Axis> Of(const RoiArgs& args, int64_t box) {
    return args.RegionOf<Axis>(box);
  }
};
template <typename Axis>
__device__ Footprint FootprintOf(const Region<Axis>& region, Size) {
  return {region.image, region.level, ReachOf(region.rows), ReachOf(region.columns)};
}
template <typename Axis>
__device__ BinGrid BinsOn(const Region<Axis>& region, Size, Range rows, Range columns) {
  return {BinsReaching(region.rows, rows), BinsReaching(region.columns, columns)};
}

using Counter = unsigned long long;  // The type of CUDA's wide atomics.

struct TileWork {
  Counter bins;
  Counter first_box, end_box;  // All its boxes lie between these.
  int first_run, runs;         // No runs if one block does it all.
};

struct TilePlan {
  struct Totals {
    Counter bins;
    int runs, cut_tiles;
  };

  TileGrid grid;
  int most_runs;
  Footprint* footprints;  // One for each box.
  TileWork* work;         // One for each tile.
  Totals* totals;
  int64_t *tile_of_run, *cut_tiles;
  void* partial_sums;  // [most_runs, kTilePixels, map_channels]

  template <typename Real>
  __device__ Real* PartialSumAt(const RoiArgs& args, int run, int row, int column) const {
    return static_cast<Real*>(partial_sums) +
           (run * kTilePixels + row * kTileSide + column) * args.map_channels();
  }
};

TilePlan PlanTiles(const RoiArgs& args, Context& context);

// For few channels: writes the gradient of the tiles that were not cut.
void SumTilesByRows(const RoiArgs& args, const TilePlan& plan, Context& context);

// Two kinds of mean leave most of a block idle on tiles, and have kernels of their own. These
// return false, and do nothing, for a call that they do not suit.
bool TryGradientOfGroups(const RoiArgs& args, Context& context);
bool TryGradientByAxes(const RoiArgs& args, Context& context);

// Writes the gradient of the tiles that were cut into runs.
void AddPartialSums(const RoiArgs& args, const TilePlan& plan, Context& context);

}  // namespace roi
