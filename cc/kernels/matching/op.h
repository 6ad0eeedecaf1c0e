// The arguments of the kernel of match_boxes, and the rule that turns overlaps into a match.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/box_lists.h"
#include "cc/kernels/common/geometry/rotated_overlap.h"

namespace roi {

struct MatchArgs {
  DType type;
  OverlapRule rule;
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
  using Real = LaneOf<V>;

  V iou = Splat<V>(Real(-1));  // Until there is a target with an area.
  Index target = Splat<Index>(-1);
  Index is_best_of_a_target = {};  // Non-zero if some target overlaps no box more than this one.

  // Targets come in rising order, and only those with an area.
  ROI_HD void Consider(int candidate, V overlap) {
    target = overlap > iou ? Splat<Index>(candidate) : target;
    iou = Max(overlap, iou);
  }

  ROI_HD void CompareWithBest(V overlap, Real best_of_target) {
    if (best_of_target > 0) is_best_of_a_target |= overlap == best_of_target;
  }

  // Turns the search into the op's two results.
  ROI_HD void Decide(const MatchArgs& args, V box_area) {
    const Index ignored = Splat<Index>(-2);
    const Index unmatched =
        iou < Flushed(Real(args.negative_threshold)) ? Splat<Index>(-1) : ignored;
    target = iou >= Flushed(Real(args.positive_threshold)) ? target
             : is_best_of_a_target != 0                    ? target
                                                           : unmatched;
    iou = Positive(iou);
    target = box_area == box_area ? target : ignored;  // A diverged box should show.
    iou = box_area == box_area ? iou : box_area;
  }
};

ROI_KERNEL(MatchBoxes, MatchArgs);

}  // namespace roi
