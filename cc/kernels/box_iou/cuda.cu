#include "cc/kernels/box_iou/op.h"
#include "cc/kernels/cuda/block.h"
#include "cc/kernels/geometry/overlap_gradient.h"

namespace roi {
namespace {

// A thread for each pair, so the work spreads whichever list is the long one.
template <typename Real>
void Forward(const IouArgs& args, Context& context) {
  const int64_t width = args.paired ? 1 : args.second.count;
  ForEachItem(context, args.rows.total() * width, [=] __device__(int64_t pair) {
    const int64_t row = pair / width, column = args.paired ? row : pair % width;
    const int64_t image = args.rows.lists == 1 ? 0 : args.rows.ListOf(row);
    const Real* first = args.first.At<Real>(image, row - args.rows.Start(image));
    static_cast<Real*>(args.overlaps)[pair] =
        Overlap(ReadBox(first, args.rule), ReadBox(args.second.At<Real>(image, column), args.rule),
                args.rule.mode);
  });
}

// Sums the gradient of one box over every `step`-th of its partners, from `first` on.
template <typename Real>
__device__ __forceinline__ void SumOverPartners(const IouArgs& args, int64_t flat_box, int first,
                                                int step, Real* sums) {
  const int64_t list = args.own().ListOf(flat_box), box = flat_box - args.own().Start(list);
  const Box<Real> own = ReadBox(args.own().At<Real>(list, box), args.rule);
  for (int64_t image = list; image < list + args.images_of_a_list(); ++image) {
    const int64_t end = args.paired ? box + 1 : args.other().CountOf(image);
    for (int64_t partner = args.paired ? box : first; partner < end; partner += step) {
      const Real* upstream = args.paired     ? static_cast<const Real*>(args.overlaps) + box
                             : args.of_first ? args.OverlapAt<Real>(image, box, partner)
                                             : args.OverlapAt<Real>(image, partner, box);
      AddOverlapGradient(own, ReadBox(args.other().At<Real>(image, partner), args.rule),
                         args.of_first, args.rule.mode, *upstream, sums);
    }
  }
}

// Each box has one owner: a thread if it has few partners, and a block if it has many.
template <typename Real>
void Gradient(const IouArgs& args, Context& context) {
  Real* gradient = static_cast<Real*>(args.gradient);
  if (args.partners() < kThreads) {
    ForEachItem(context, args.own().total(), [=] __device__(int64_t box) {
      Real sums[4] = {};
      SumOverPartners(args, box, 0, 1, sums);
      ROI_UNROLL for (int k = 0; k < 4; ++k) gradient[box * 4 + k] = sums[k];
    });
  } else {
    ForEachTask(context, args.own().total(), [=] __device__(int64_t box) {
      Real sums[4] = {};
      SumOverPartners(args, box, threadIdx.x, kThreads, sums);
      StoreBlockSums(sums, Real(1), gradient + box * 4);
    });
  }
}

}  // namespace

void BoxIou(Cuda, const IouArgs& args, Context& context) {
  WithBoxType(args.type, [&](auto real) { Forward<decltype(real)>(args, context); });
}

void BoxIouGradient(Cuda, const IouArgs& args, Context& context) {
  WithBoxType(args.type, [&](auto real) { Gradient<decltype(real)>(args, context); });
}

}  // namespace roi
