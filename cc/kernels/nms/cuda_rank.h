#pragma once

#include "cc/kernels/nms/cuda.h"

#ifdef __CUDACC__
#include <cub/device/device_merge_sort.cuh>
#endif

namespace roi {

template <typename Score>
struct Ranked : Candidate<Score> {
  int64_t image;
};

struct ByImageThenScore {
  template <typename Score>
  ROI_HD bool operator()(const Ranked<Score>& a, const Ranked<Score>& b) const {
    return a.image != b.image ? a.image < b.image : a.GoesBefore(b);
  }
};

// Sorts each image's candidates, into scratch. One that does not pass gets -inf, which no passing
// one has. CUB's segmented sorts wait for the host, or give an image only one block.
template <typename Score>
const Ranked<Score>* Rank(const NmsArgs& args, Context& context) {
  const int64_t total = args.images * args.candidates;
  Ranked<Score>* ranked = context.Scratch<Ranked<Score>>(total);
  ForEachItem(context, total, [=] __device__(int64_t item) {
    const Score score = Flushed(static_cast<const Score*>(args.scores)[item]);
    int64_t image = item;
    const int index = DivMod(image, args.candidates);
    ranked[item] = {{score > args.LeastScore<Score>() ? score : -INFINITY, index}, image};
  });
  size_t bytes = 0;
  const auto sort = [&](void* scratch) {
    CheckLaunch(cub::DeviceMergeSort::SortKeys(scratch, bytes, ranked, total, ByImageThenScore{},
                                               static_cast<cudaStream_t>(context.stream)));
  };
  sort(nullptr);  // Asks for the size.
  sort(context.Scratch<char>(bytes));
  return ranked;
}

}  // namespace roi
