// match_boxes on the CPU, with a box in each vector lane. No IoU matrix is stored.
#include <algorithm>
#include <mutex>

#include "cc/kernels/common/cpu/box_tile.h"
#include "cc/kernels/common/cpu/non_temporal.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/matching/op.h"

namespace roi {
namespace {

constexpr int kTile = BoxTile<Box<float>>::kCapacity;

// Calls `body(image, first_box, boxes)` for each tile of boxes, on all threads.
template <typename B, typename Body, typename Real = typename B::Real>
void ForEachTile(const MatchArgs& args, Context& context, Body body) {
  const int64_t tiles = CeilDiv(args.boxes.count, kTile);
  const double cost = Min<double>(args.boxes.count, kTile) * (args.targets.count + 8);
  ParallelFor(context, args.images * tiles, cost, [&](int64_t begin, int64_t end) {
    BoxTile<B> boxes;
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t image = tile / tiles, first = tile % tiles * kTile;
      boxes.Load(args.boxes.At<B>(image, first), args.boxes.count - first, args.rule);
      body(image, first, boxes);
    }
  });
}

// Each target's highest IoU. A maximum is the same in any order.
template <typename B, typename Real = typename B::Real>
const Real* BestOfTargets(const MatchArgs& args, Context& context) {
  const int64_t count = args.targets.count;
  Real* best = context.Scratch<Real>(args.images * count);
  std::fill_n(best, args.images * count, 0);
  std::mutex mutex;
  ForEachTile<B>(args, context, [&](int64_t image, int64_t, const BoxTile<B>& boxes) {
    BoxTile<B> targets;
    for (int64_t at = 0; at < count; at += kTile) {
      targets.Load(args.targets.At<B>(image, at), count - at, args.rule);
      Vector<Real> highest[kTile];
      std::fill_n(highest, targets.size(), Vector<Real>{});
      for (int i = 0; i < boxes.size(); i += kLanes<Real>) {
        const Boxes<B> some = boxes.From(i);
        for (int t = 0; t < targets.size(); ++t) {
          highest[t] = Max(Overlap(some, targets.Repeated(t)), highest[t]);
        }
      }
      Real* to = best + image * count + at;
      std::lock_guard lock(mutex);
      for (int t = 0; t < targets.size(); ++t) {
        for (int lane = 0; lane < kLanes<Real>; ++lane) to[t] = Max(highest[t][lane], to[t]);
      }
    }
  });
  return best;
}

// The inner loop. It is not inlined, as its caller's other work would push the match out of the
// registers.
template <typename B, typename VectorMatch, typename Real = typename B::Real>
__attribute__((noinline)) void Search(const Boxes<B>& boxes, const BoxTile<B>& targets,
                                      int first_target, const Real* best_of_targets,
                                      VectorMatch& so_far) {
  VectorMatch match = so_far;
  for (int t = 0; t < targets.size(); ++t) {
    if (!(targets[t].area > 0)) continue;
    const Vector<Real> overlap = Overlap(boxes, targets.Repeated(t));
    match.Consider(first_target + t, overlap);
    if (best_of_targets) match.CompareWithBest(overlap, best_of_targets[t]);
  }
  so_far = match;
}

template <typename B, typename Real = typename B::Real>
void MatchTile(const MatchArgs& args, const Real* best_of_targets, int64_t image, int64_t first,
               const BoxTile<B>& boxes) {
  constexpr int kStep = kLanes<Real>;
  Match<Vector<Real>, IndexVector<Real>> matches[kTile / kStep];
  int32_t* indices = args.indices + image * args.boxes.count + first;
  Real* iou = static_cast<Real*>(args.iou) + image * args.boxes.count + first;
  BoxTile<B> targets;
  for (int64_t at = 0; at < args.targets.count; at += kTile) {
    targets.Load(args.targets.At<B>(image, at), args.targets.count - at, args.rule);
    for (int i = 0; i < boxes.size(); i += kStep) {
      // The search hides the wait for the next tile, and for the lines that the results go to.
      Prefetch<kTile * B::kNumbers * sizeof(Real)>(args.boxes.At<B>(image, first + i),
                                                   B::kNumbers * kStep);
      __builtin_prefetch(indices + i, 1);
      __builtin_prefetch(iou + i, 1);
      Search(boxes.From(i), targets, at,
             best_of_targets ? best_of_targets + image * args.targets.count + at : nullptr,
             matches[i / kStep]);
    }
  }
  for (int i = 0; i < boxes.size(); i += kStep) {
    auto& match = matches[i / kStep];
    match.Decide(args, boxes.From(i).area);
    const auto narrowed = __builtin_convertvector(match.target, Lanes<int32_t, kStep>);
    StoreUpTo(boxes.size() - i, narrowed, indices + i);
    StoreUpTo(boxes.size() - i, match.iou, iou + i);
  }
}

}  // namespace

void MatchBoxes(ThisIsa, const MatchArgs& args, Context& context) {
  WithBoxOf(args.type, args.rule.format, [&](auto box) {
    using B = decltype(box);
    const auto* best_of_targets = args.keep_best ? BestOfTargets<B>(args, context) : nullptr;
    ForEachTile<B>(args, context, [&](int64_t image, int64_t first, const BoxTile<B>& boxes) {
      MatchTile(args, best_of_targets, image, first, boxes);
    });
  });
}

}  // namespace roi
