// A thread has one box. Its block passes the targets through shared memory, a tile at a time.
#include "cc/kernels/cuda/launch.h"
#include "cc/kernels/match_boxes/op.h"

namespace roi {
namespace {

template <typename Real>
struct BoxOfThread {
  int64_t image, index;
  bool exists;
  Box<Real> box;

  __device__ BoxOfThread(const MatchArgs& args, int64_t task) {
    index = DivMod(task, CeilDiv(args.boxes.count, kThreads)) * kThreads + threadIdx.x;
    image = task;
    exists = index < args.boxes.count;
    box = exists ? ReadBox(args.boxes.At<Real>(image, index)) : Box<Real>{};
  }
};

// Calls `body(first_target, count, targets)` for each tile.
template <typename Real, typename Body>
__device__ void ForEachTargetTile(const MatchArgs& args, int64_t image, Body body) {
  __shared__ Box<Real> tile[kThreads];
  for (int64_t first = 0; first < args.targets.count; first += kThreads) {
    const int count = Min<int64_t>(args.targets.count - first, kThreads), thread = threadIdx.x;
    if (thread < count) tile[thread] = ReadBox(args.targets.At<Real>(image, first + thread));
    __syncthreads();
    body(first, count, tile);
    __syncthreads();
  }
}

// Floats that are not negative order as their bits do, so an integer atomic finds their maximum.
template <typename Real>
__device__ void RaiseBestOfTargets(const MatchArgs& args, int64_t task, BitsOf<Real>* best) {
  __shared__ BitsOf<Real> highest[kThreads];
  const BoxOfThread<Real> mine(args, task);
  const int thread = threadIdx.x;
  highest[thread] = 0;
  ForEachTargetTile<Real>(args, mine.image, [&](int64_t first, int count, const Box<Real>* tile) {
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

template <typename Real>
__device__ void MatchTile(const MatchArgs& args, int64_t task, const BitsOf<Real>* best) {
  const BoxOfThread<Real> mine(args, task);
  Match<Real, int> match;
  ForEachTargetTile<Real>(args, mine.image, [&](int64_t first, int count, const Box<Real>* tile) {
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

template <typename Real>
void MatchAll(const MatchArgs& args, Context& context) {
  const int64_t tasks = args.images * CeilDiv(args.boxes.count, kThreads);
  const int64_t targets = args.images * args.targets.count;
  BitsOf<Real>* best = args.keep_best ? context.Scratch<BitsOf<Real>>(targets) : nullptr;
  if (best) {
    ForEachItem(context, targets, [=] __device__(int64_t target) { best[target] = 0; });
    ForEachTask(context, tasks,
                [=] __device__(int64_t task) { RaiseBestOfTargets<Real>(args, task, best); });
  }
  ForEachTask(context, tasks, [=] __device__(int64_t task) { MatchTile<Real>(args, task, best); });
}

}  // namespace

void MatchBoxes(Cuda, const MatchArgs& args, Context& context) {
  WithBoxType(args.type, [&](auto real) { MatchAll<decltype(real)>(args, context); });
}

}  // namespace roi
