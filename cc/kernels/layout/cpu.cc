// Converts between channels_first and channels_last on the CPU, by a tiled transposition.
#include "cc/kernels/common/cpu/non_temporal.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/common/cpu/transpose.h"
#include "cc/kernels/layout/op.h"

namespace roi {
namespace {

constexpr int64_t kTileElements = 1 << 14, kLongestRun = 256;

// A tile is transposed in a buffer, so that memory is read and written in long runs.
template <typename T>
void TransposeTiles(const TransposeArgs& args, Context& context) {
  const int64_t rows = args.rows, columns = args.columns;
  const int64_t width = Min(columns, kTileElements / Min(rows, kLongestRun));
  const int64_t height = Min(rows, kTileElements / width);
  const int64_t down = CeilDiv(rows, height), across = CeilDiv(columns, width);
  // Lines that lie a power of two apart would evict one another.
  const int64_t stride = height + (height % 64 == 0 ? 64 / sizeof(T) : 0);
  const int64_t tiles = args.images * down * across;
  const bool non_temporal =
      args.images * rows * columns >= kLeastNonTemporalBytes / int64_t{sizeof(T)};
  const auto copy = [&](const T* from, int64_t count, T* to) {
    non_temporal ? CopyNonTemporal(from, count, to) : void(memcpy(to, from, count * sizeof(T)));
  };
  ParallelFor(context, tiles, height * width, [&](int64_t begin, int64_t end) {
    std::vector<T> buffer(width * stride);
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t image = tile / (down * across) * rows * columns;
      const int64_t row = tile / across % down * height, column = tile % across * width;
      const int64_t h = Min(height, rows - row), w = Min(width, columns - column);
      const T* const from = static_cast<const T*>(args.from) + image + row * columns + column;
      T* const to = static_cast<T*>(args.to) + image + column * rows + row;
      Transpose(from, columns, h, w, buffer.data(), stride);
      if (stride == rows) {
        copy(buffer.data(), w * h, to);
      } else {
        for (int64_t c = 0; c < w; ++c) copy(&buffer[c * stride], h, to + c * rows);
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
