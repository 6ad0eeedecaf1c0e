#pragma once

#include "cc/kernels/core/backend.h"
#include "cc/kernels/core/box_lists.h"
#include "cc/kernels/geometry/overlap.h"

namespace roi {

struct MatchArgs {
  DType type;
  double positive_threshold, negative_threshold;
  bool keep_best;
  int64_t images;
  BoxLists boxes, targets;
  int32_t* indices;
  void* iou;
};

// The search for the best target of one box, or of a vector of boxes.
template <typename V, typename Index>
struct Match {
  V iou = Splat<V>(LaneOf<V>(-1));  // Until there is a target with an area.
  Index target = Splat<Index>(-1);
  Index favoured = {};  // Non-zero if some target overlaps no box more than this one.

  // Targets come in rising order, and only those with an area.
  ROI_HD void Consider(int candidate, V overlap) {
    target = overlap > iou ? Splat<Index>(candidate) : target;
    iou = Max(overlap, iou);
  }

  ROI_HD void CompareWithBest(V overlap, LaneOf<V> best_of_target) {
    if (best_of_target > 0) favoured |= overlap == best_of_target;
  }
};

template <typename Real>
ROI_HD void StoreMatch(const MatchArgs& args, int64_t at, const Box<Real>& box,
                       const Match<Real, int>& match) {
  const bool diverged = box.area != box.area && args.targets.count > 0;
  const bool positive = match.favoured | (match.iou >= Real(args.positive_threshold));
  const bool negative = match.iou < Real(args.negative_threshold);
  args.indices[at] = diverged ? -2 : positive ? match.target : negative ? -1 : -2;
  static_cast<Real*>(args.iou)[at] = diverged ? box.area : Positive(match.iou);
}

ROI_KERNEL(MatchBoxes, MatchArgs);

OpTable MatchBoxesOps();

}  // namespace roi
