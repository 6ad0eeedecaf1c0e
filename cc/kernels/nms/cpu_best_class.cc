// The steps around class-agnostic NMS on the CPU, with a class in each vector lane.
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/common/cpu/vector.h"
#include "cc/kernels/nms/op.h"

namespace roi {
namespace {

// NaN never wins. The last vector overlaps the one before it.
template <typename Real>
ROI_HD Real Highest(const Real* scores, int count) {
  using V = Vector<Real>;
  constexpr int kStep = kLanes<Real>;
  if (count < kStep) {
    Real highest = -INFINITY;
    for (int c = 0; c < count; ++c) highest = Max(scores[c], highest);
    return highest;
  }
  V highest = Max(Read<V>(scores + count - kStep), Splat<V>(Real(-INFINITY)));
  for (int c = 0; c < count - kStep; c += kStep) highest = Max(Read<V>(scores + c), highest);
  return MaxOfLanes(highest)[0];
}

}  // namespace

void FindBestScores(ThisIsa, const BestClassArgs& args, Context& context) {
  WithBoxType(args.given.score_type, [&](auto real) {
    const int classes = args.given.classes;
    ParallelFor(context, args.given.images * args.rows, classes, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        args.SetBest(row, Highest(args.ScoresOf<decltype(real)>(row), classes));
      }
    });
  });
}

void NameKeptClasses(ThisIsa, const BestClassArgs& args, Context&) {
  WithBoxType(args.given.score_type, [&](auto real) {
    const int64_t count = args.given.images * args.given.max_output_size;
    for (int64_t at = 0; at < count; ++at) args.NameKeptClass<decltype(real)>(at);
  });
}

}  // namespace roi
