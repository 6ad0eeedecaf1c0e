// The steps around class-agnostic NMS in CUDA. A thread has one row of scores.
#include "cc/kernels/common/cuda/launch.h"
#include "cc/kernels/nms/op.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(find_best_scores);
ROI_KERNEL_NAME(name_kept_classes);

template <typename Real>
void Find(const BestClassArgs& args, Context& context) {
  ForEachItem<find_best_scores>(
      context, args.given.images * args.rows, [=] __device__(int64_t row) {
        const Real* scores = args.ScoresOf<Real>(row);
        Real highest = -INFINITY;
        ROI_ROLLED for (int c = 0; c < args.given.classes; ++c) highest = Max(scores[c], highest);
        args.SetBest(row, highest);
      });
}

template <typename Real>
void Name(const BestClassArgs& args, Context& context) {
  ForEachItem<name_kept_classes>(context, args.given.images * args.given.max_output_size,
                                 [=] __device__(int64_t at) { args.NameKeptClass<Real>(at); });
}

}  // namespace

void FindBestScores(Cuda, const BestClassArgs& args, Context& context) {
  WithBoxType(args.given.score_type, [&](auto real) { Find<decltype(real)>(args, context); });
}

void NameKeptClasses(Cuda, const BestClassArgs& args, Context& context) {
  WithBoxType(args.given.score_type, [&](auto real) { Name<decltype(real)>(args, context); });
}

}  // namespace roi
