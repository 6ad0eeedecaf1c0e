// match_boxes in CUDA.
//
// A thread has one box. Its block passes the targets through shared memory, a tile at a time.
#include "cc/kernels/common/cuda/launch.h"
#include "cc/kernels/matching/op.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(clear_best_overlaps);
ROI_KERNEL_NAME(find_best_overlaps);
ROI_KERNEL_NAME(match_tiles);

template <typename B, typename Real = typename B::Real>
struct BoxOfThread {
  int64_t image, index;
  bool exists;
  B box;

  __device__ BoxOfThread(const MatchArgs& args, int64_t task) {
    index = DivMod(task, CeilDiv(args.boxes.count, kThreads)) * kThreads + threadIdx.x;
    image = task;
    exists = index < args.boxes.count;
    box = exists ? ReadBox<B>(args.boxes.At<B>(image, index), args.rule) : B{};
  }
};

// Calls `body(first_target, count, targets)` for each tile.
template <typename B, typename Body, typename Real = typename B::Real>
__device__ void ForEachTargetTile(const MatchArgs& args, int64_t image, Body body) {
  __shared__ B tile[kThreads];
  for (int64_t first = 0; first < args.targets.count; first += kThreads) {
    const int count = Min<int64_t>(args.targets.count - first, kThreads), thread = threadIdx.x;
    if (thread < count)
      tile[thread] = ReadBox<B>(args.targets.At<B>(image, first + thread), args.rule);
    __syncthreads();
    body(first, count, tile);
    __syncthreads();
  }
}

// Floats that are not negative order as their bits do, so an integer atomic finds their maximum.
template <typename B, typename Real = typename B::Real>
__device__ void RaiseBestOfTargets(const MatchArgs& args, int64_t task, BitsOf<Real>* best) {
  __shared__ BitsOf<Real> highest[kThreads];
  const BoxOfThread<B> mine(args, task);
  const int thread = threadIdx.x;
  highest[thread] = 0;
  ForEachTargetTile<B>(args, mine.image, [&](int64_t first, int count, const B* tile) {
    for (int t = 0; t < count; ++t) {
      const Real overlap = Overlap(mine.box, tile[t]);
      if (overlap > 0) atomicMax(&highest[t], BitCast<BitsOf<Real>>(overlap));
    }
    __syncthreads();
    if (highest[thread] == 0) return;
    atomicMax(&best[mine.image * args.targets.count + first + thread], highest[thread]);
    highest[thread] = 0;
  });
}

template <typename B, typename Real = typename B::Real>
__device__ void MatchTile(const MatchArgs& args, int64_t task, const BitsOf<Real>* best) {
  const BoxOfThread<B> mine(args, task);
  Match<Real, int> match;
  ForEachTargetTile<B>(args, mine.image, [&](int64_t first, int count, const B* tile) {
    for (int t = 0; t < count; ++t) {
      if (!(tile[t].area > 0)) continue;
      const Real overlap = Overlap(mine.box, tile[t]);
      match.Consider(first + t, overlap);
      if (!best) continue;
      match.CompareWithBest(overlap,
                            BitCast<Real>(best[mine.image * args.targets.count + first + t]));
    }
  });
  if (!mine.exists) return;
  match.Decide(args, mine.box.area);
  const int64_t at = mine.image * args.boxes.count + mine.index;
  args.indices[at] = match.target;
  static_cast<Real*>(args.iou)[at] = match.iou;
}

template <typename B, typename Real = typename B::Real>
void MatchAll(const MatchArgs& args, Context& context) {
  const int64_t tasks = args.images * CeilDiv(args.boxes.count, kThreads);
  const int64_t targets = args.images * args.targets.count;
  BitsOf<Real>* best = args.keep_best ? context.Scratch<BitsOf<Real>>(targets) : nullptr;
  if (best) {
    ForEachItem<clear_best_overlaps>(context, targets,
                                     [=] __device__(int64_t target) { best[target] = 0; });
    ForEachTask<find_best_overlaps>(
        context, tasks, [=] __device__(int64_t task) { RaiseBestOfTargets<B>(args, task, best); });
  }
  ForEachTask<match_tiles>(context, tasks,
                           [=] __device__(int64_t task) { MatchTile<B>(args, task, best); });
}

}  // namespace

void MatchBoxes(Cuda, const MatchArgs& args, Context& context) {
  WithBoxOf(args.type, args.rule.format, [&](auto box) { MatchAll<decltype(box)>(args, context); });
}

}  // namespace roi
