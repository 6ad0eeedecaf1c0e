// Batch indices from counts, or from a column of the boxes, in CUDA.
#include "cc/kernels/common/cuda/launch.h"
#include "cc/kernels/roi/batch_indices.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(read_batch_indices);
ROI_KERNEL_NAME(add_up_box_counts);
ROI_KERNEL_NAME(find_batch_indices);

template <typename Real>
void ReadColumn(const ColumnArgs& args, Context& context) {
  ForEachItem<read_batch_indices>(context, args.box_count, [=] __device__(int64_t box) {
    args.batch_indices[box] = IndexInColumn<Real>(args, box);
  });
}

}  // namespace

void ExpandCounts(Cuda, const CountsArgs& args, Context& context) {
  // A batch has few images, so one thread adds up their counts. If one is negative or they are too
  // many, no box can be placed.
  int64_t* ends = context.Scratch<int64_t>(args.images);
  bool* fit = context.Scratch<bool>(1);
  ForEachItem<add_up_box_counts>(context, 1, [=] __device__(int64_t) {
    int64_t end = 0;
    *fit = true;
    for (int64_t image = 0; image < args.images; ++image) {
      const int64_t count = Clamp<int64_t>(args.counts[image], 0, args.box_count - end);
      ends[image] = end += count;
      if (count != args.counts[image] || end > *args.real_boxes) *fit = false;
    }
  });
  ForEachItem<find_batch_indices>(context, args.box_count, [=] __device__(int64_t box) {
    const int64_t image = FirstWhere(args.images, [&](int64_t i) { return ends[i] > box; });
    const int64_t index = *fit && image < args.images ? image : kNoImage;
    args.batch_indices[box] = box < *args.real_boxes ? index : -1;
  });
}

void ReadIndexColumn(Cuda, const ColumnArgs& args, Context& context) {
  WithBoxType(args.type, [&](auto real) { ReadColumn<decltype(real)>(args, context); });
}

}  // namespace roi
