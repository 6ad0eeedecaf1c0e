#include <algorithm>
#include <mutex>

#include "cc/kernels/cpu/box_tile.h"
#include "cc/kernels/cpu/parallel.h"
#include "cc/kernels/cpu/streaming.h"
#include "cc/kernels/match_boxes/op.h"

namespace roi {
namespace {

constexpr int kTile = BoxTile<float>::kCapacity;

// Calls `body(image, first_box, boxes)` for each tile of boxes, on all threads.
template <typename Real, typename Body>
void ForEachTile(const MatchArgs& args, Context& context, Body body) {
  const int64_t tiles = CeilDiv(args.boxes.count, kTile);
  const double cost = Min<double>(args.boxes.count, kTile) * (args.targets.count + 8);
  ParallelFor(context, args.images * tiles, cost, [&](int64_t begin, int64_t end) {
    BoxTile<Real> boxes;
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t image = tile / tiles, first = tile % tiles * kTile;
      boxes.Load(args.boxes.At<Real>(image, first), args.boxes.count - first);
      body(image, first, boxes);
    }
  });
}

// Each target's highest IoU. A maximum is the same in any order.
template <typename Real>
const Real* BestOfTargets(const MatchArgs& args, Context& context) {
  const int64_t count = args.targets.count;
  Real* best = context.Scratch<Real>(args.images * count);
  std::fill_n(best, args.images * count, 0);
  std::mutex mutex;
  ForEachTile<Real>(args, context, [&](int64_t image, int64_t, const BoxTile<Real>& boxes) {
    BoxTile<Real> targets;
    for (int64_t at = 0; at < count; at += kTile) {
      targets.Load(args.targets.At<Real>(image, at), count - at);
      Vector<Real> highest[kTile];
      std::fill_n(highest, targets.size(), Vector<Real>{});
      for (int i = 0; i < boxes.size(); i += kLanes<Real>) {
        const Box<Vector<Real>> some = boxes.From(i);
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

// Kept apart from its caller, whose other work would push the match out of the registers.
template <typename Real, typename VectorMatch>
__attribute__((noinline)) void Search(const Box<Vector<Real>>& boxes, const BoxTile<Real>& targets,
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

template <typename Real>
void MatchTile(const MatchArgs& args, const Real* best_of_targets, int64_t image, int64_t first,
               const BoxTile<Real>& boxes) {
  constexpr int kStep = kLanes<Real>;
  Match<Vector<Real>, IndexVector<Real>> matches[kTile / kStep];
  int32_t* indices = args.indices + image * args.boxes.count + first;
  Real* iou = static_cast<Real*>(args.iou) + image * args.boxes.count + first;
  BoxTile<Real> targets;
  for (int64_t at = 0; at < args.targets.count; at += kTile) {
    targets.Load(args.targets.At<Real>(image, at), args.targets.count - at);
    for (int i = 0; i < boxes.size(); i += kStep) {
      // The search hides the wait for the next tile, and for the lines that the results go to.
      FetchAhead<kTile * 4 * sizeof(Real)>(args.boxes.At<Real>(image, first + i), 4 * kStep);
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
  WithBoxType(args.type, [&](auto real) {
    using Real = decltype(real);
    const Real* best_of_targets = args.keep_best ? BestOfTargets<Real>(args, context) : nullptr;
    ForEachTile<Real>(args, context, [&](int64_t image, int64_t first, const BoxTile<Real>& boxes) {
      MatchTile(args, best_of_targets, image, first, boxes);
    });
  });
}

}  // namespace roi
