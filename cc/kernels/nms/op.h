#pragma once

#include "cc/kernels/core/backend.h"
#include "cc/kernels/core/box_lists.h"
#include "cc/kernels/geometry/overlap.h"

namespace roi {

// An attribute, or an input that only the device can read.
struct Threshold {
  double fixed;
  const double* input;

  ROI_HD double value() const { return input ? *input : fixed; }
};

struct NmsArgs {
  DType box_type, score_type;
  int max_output_size;
  Threshold iou_threshold, score_threshold;
  int64_t images;
  BoxLists boxes;
  const void* scores;
  const int64_t* classes;  // Null if all boxes are of one class.
  int32_t *indices, *counts;

  ROI_HD int64_t ClassOf(int64_t image, int box) const {
    return classes ? classes[image * boxes.count + box] : 0;
  }
};

template <typename Score>
struct Candidate {
  Score score;
  int box;

  // The threshold is rounded as the scores were, so that a score of 0.1 is not above 0.1.
  ROI_HD bool Passes(double threshold) const { return score > Flushed(Score(threshold)); }

  ROI_HD bool GoesBefore(const Candidate& other) const {
    return (score > other.score) | ((score == other.score) & (box < other.box));
  }
};

ROI_KERNEL(Nms, NmsArgs);

OpTable NmsOps();

}  // namespace roi
