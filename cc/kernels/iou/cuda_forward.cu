// box_iou in CUDA.
//
// A block has a tile of the matrix, with the boxes of its rows in shared memory. A thread keeps the
// box of one column. If there are few columns, several threads share each and take rows in turn.
#include "cc/kernels/common/cuda/launch.h"
#include "cc/kernels/iou/op.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(overlap_matrix);
ROI_KERNEL_NAME(overlap_pairs);

constexpr int kRowsOfThread = 16;

struct TileShape {
  int width, turns, height;
};

template <typename B, OverlapMode mode, typename Real = typename B::Real>
__device__ void FillTile(const IouArgs& args, TileShape shape, int64_t top, int64_t left) {
  __shared__ B boxes[kThreads];
  __shared__ int64_t images[kThreads];
  const OverlapRule rule = {args.rule.format, mode, args.rule.offset};
  const int height = Min<int64_t>(args.rows.total() - top, shape.height);
  if (const int row = threadIdx.x; row < height) {
    const int64_t image = args.rows.lists == 1 ? 0 : args.rows.ListOf(top + row);
    boxes[row] = ReadBox<B>(args.first.At<B>(image, top + row - args.rows.Start(image)), rule);
    images[row] = args.second.shared ? 0 : image;
  }
  __syncthreads();

  int row = threadIdx.x;
  const int64_t column = left + DivMod(row, shape.width);
  if (row >= shape.turns || column >= args.second.count) return;
  Real* to = static_cast<Real*>(args.overlaps) + top * args.second.count + column;
  while (row < height) {
    const int64_t image = images[row];
    const B mine = ReadBox<B>(args.second.At<B>(image, column), rule);
    for (; row < height && images[row] == image; row += shape.turns) {
      to[row * args.second.count] = Overlap(boxes[row], mine, mode);
    }
  }
}

template <typename B, OverlapMode mode, typename Real = typename B::Real>
void FillMatrix(const IouArgs& args, Context& context) {
  const int64_t across = CeilDiv(args.second.count, kThreads);
  const int width = CeilDiv(args.second.count, across), turns = kThreads / width;
  const TileShape shape = {width, turns, Min(turns * kRowsOfThread, kThreads)};
  const int64_t down = CeilDiv(args.rows.total(), shape.height);
  ForEachTask<overlap_matrix>(context, down * across, [=] __device__(int64_t task) {
    const int64_t left = DivMod(task, across) * shape.width;
    FillTile<B, mode>(args, shape, task * shape.height, left);
  });
}

template <typename B, typename Real = typename B::Real>
void FillPairs(const IouArgs& args, Context& context) {
  ForEachItem<overlap_pairs>(context, args.first.count, [=] __device__(int64_t pair) {
    static_cast<Real*>(args.overlaps)[pair] =
        Overlap(ReadBox<B>(args.first.At<B>(0, pair), args.rule),
                ReadBox<B>(args.second.At<B>(0, pair), args.rule), args.rule.mode);
  });
}

}  // namespace

void BoxIou(Cuda, const IouArgs& args, Context& context) {
  WithBoxOf(args.type, args.rule.format, [&](auto box) {
    using B = decltype(box);
    if (args.paired) return FillPairs<B>(args, context);
    WithOverlapMode<B>(args.rule.mode,
                       [&](auto mode) { FillMatrix<B, decltype(mode)::value>(args, context); });
  });
}

}  // namespace roi
