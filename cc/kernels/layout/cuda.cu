// Converts between channels_first and channels_last in CUDA, by a tiled transposition.
#include "cc/kernels/common/cuda/launch.h"
#include "cc/kernels/layout/op.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(transpose_tiles);

constexpr int kTileElements = 1024;

// A tile is transposed in shared memory, so that a warp's reads and writes are both coalesced.
template <typename T>
void TransposeTiles(const TransposeArgs& args, Context& context) {
  const int width = Min<int64_t>(args.columns, kTileElements / Min<int64_t>(args.rows, 32));
  const int height = Min<int64_t>(args.rows, kTileElements / width);
  const int64_t down = CeilDiv(args.rows, height), across = CeilDiv(args.columns, width);
  ForEachTask<transpose_tiles>(context, args.images * down * across, [=] __device__(int64_t task) {
    __shared__ T tile[kTileElements * 3 / 2];
    const int stride = width | 1;  // Odd, so that a column spreads over all banks.
    const int64_t column = DivMod(task, across) * width, row = DivMod(task, down) * height;
    const int h = Min<int64_t>(height, args.rows - row);
    const int w = Min<int64_t>(width, args.columns - column);
    const T* from = static_cast<const T*>(args.from) + (task * args.rows + row) * args.columns;
    T* to = static_cast<T*>(args.to) + (task * args.columns + column) * args.rows;
    for (int k = threadIdx.x; k < h * w; k += kThreads)
      tile[k / w * stride + k % w] = from[k / w * args.columns + column + k % w];
    __syncthreads();
    for (int k = threadIdx.x; k < h * w; k += kThreads)
      to[k / h * args.rows + row + k % h] = tile[k % h * stride + k / h];
  });
}

}  // namespace

void TransposeImages(Cuda, const TransposeArgs& args, Context& context) {
  WithBits(args.type, [&](auto bits) { TransposeTiles<decltype(bits)>(args, context); });
}

}  // namespace roi
