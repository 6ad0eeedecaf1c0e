// Converts between channels_first and channels_last on the CPU, by a tiled transposition.
#include "cc/kernels/common/cpu/aligned_vector.h"
#include "cc/kernels/common/cpu/non_temporal.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/common/cpu/transpose.h"
#include "cc/kernels/layout/op.h"

namespace roi {
namespace {

constexpr int64_t kTileElements = 1 << 14, kLongestRun = 256;
constexpr int64_t kRunsAhead = 4;  // How early the ends of an output run are prefetched.

// A block of one image's matrix. `from` and `to` are the offsets of its first element.
struct Tile {
  int64_t from, to, height, width;
};

// Prefetches the next tile in the order of memory, bit by bit while this one is transposed. A
// transposition reads many rows at once, which the hardware's prefetcher does not follow.
struct TilePrefetcher {
  const char* row;
  int64_t rows, row_bytes, stride, at = 0;

  template <typename T>
  TilePrefetcher(const T* matrices, int64_t columns, Tile tile)
      : row(reinterpret_cast<const char*>(matrices + tile.from)),
        rows(tile.width == columns ? 1 : tile.height),  // Whole rows make one run.
        row_bytes(tile.height / rows * tile.width * sizeof(T)),
        stride(columns * sizeof(T)) {}

  ROI_HD void operator()(int bytes) {
    for (; bytes > 0 && rows > 0; bytes -= 64) {
      __builtin_prefetch(row + at, 0, /*L2*/ 2);
      if ((at += 64) >= row_bytes) at = 0, row += stride, --rows;
    }
  }
};

// A tile is transposed in a buffer, so that memory is read and written in long runs.
template <typename T>
void TransposeTiles(const TransposeArgs& args, Context& context) {
  const int64_t rows = args.rows, columns = args.columns;
  const int64_t width = Min(columns, kTileElements / Min(rows, kLongestRun));
  const int64_t height = Min(rows, kTileElements / width);
  const int64_t down = CeilDiv(rows, height), across = CeilDiv(columns, width);
  const int64_t tiles = args.images * down * across;
  const auto tile_at = [&](int64_t k) {
    const int64_t image = k / (down * across) * rows * columns;
    const int64_t row = k / across % down * height, column = k % across * width;
    return Tile{image + row * columns + column, image + column * rows + row,
                Min(height, rows - row), Min(width, columns - column)};
  };
  // Lines that lie a power of two apart would evict one another.
  const int64_t stride = height + (height % 64 == 0 ? 64 / sizeof(T) : 0);
  const bool non_temporal =
      args.images * rows * columns >= kLeastNonTemporalBytes / int64_t{sizeof(T)};
  const auto copy = [&](const T* from, int64_t count, T* to) {
    non_temporal ? CopyNonTemporal(from, count, to) : void(memcpy(to, from, count * sizeof(T)));
  };
  const bool has_partial_lines = rows * sizeof(T) % 64 != 0;
  const T* const from = static_cast<const T*>(args.from);
  ParallelFor(context, tiles, height * width, [&](int64_t begin, int64_t end) {
    AlignedVector<T> buffer(width * stride);
    for (int64_t k = begin; k < end; ++k) {
      const Tile tile = tile_at(k);
      Transpose(from + tile.from, columns, tile.height, tile.width, buffer.data(), stride,
                TilePrefetcher(from, columns, tile_at(Min(k + 1, tiles - 1))));
      T* const to = static_cast<T*>(args.to) + tile.to;
      if (stride == rows) {
        copy(buffer.data(), tile.width * tile.height, to);
        continue;
      }
      for (int64_t c = 0; c < tile.width; ++c) {
        if (has_partial_lines)
          PrefetchEnds(to + Min(c + kRunsAhead, tile.width - 1) * rows, tile.height);
        copy(&buffer[c * stride], tile.height, to + c * rows);
      }
    }
    FenceNonTemporalStores();
  });
}

}  // namespace

void TransposeImages(ThisIsa, const TransposeArgs& args, Context& context) {
  WithBits(args.type, [&](auto bits) { TransposeTiles<decltype(bits)>(args, context); });
}

}  // namespace roi
