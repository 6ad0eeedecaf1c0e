// The arguments of the kernel of `nms` and `multiclass_nms`. A candidate is one score of an image,
// and is numbered by its place.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/op.h"
#include "cc/kernels/nms/decay.h"

namespace roi {

// An attribute, or an input that only the device can read.
struct Threshold {
  double fixed;
  const double* input;

  ROI_HD double value() const { return input ? *input : fixed; }
};

template <typename Score>
struct Candidate {
  Score score;
  int index;

  ROI_HD bool is_out() const { return score == Decay<Score>::kOut; }

  ROI_HD bool GoesBefore(const Candidate& other) const {
    return (score > other.score) | ((score == other.score) & (index < other.index));
  }
};

struct NmsArgs {
  DType box_type, score_type;  // The same, except in `nms`.
  BoxFormat format;
  Suppression method;
  double sigma;
  Threshold iou_threshold, score_threshold;
  int max_output_size, max_per_class;
  int most_kept;  // The most boxes that any input of these shapes could give.

  int64_t images;
  int candidates, box_count;  // Of one image.
  int classes;                // Scores in a row.
  bool shares_boxes;          // Whether a row has one box for several classes.
  const void *boxes, *scores;
  const int64_t* labels;  // The classes in `nms`, or null.

  int32_t *indices, *counts;
  void *kept_boxes, *kept_scores;  // These and `kept_classes` are null in `nms`.
  int32_t* kept_classes;

  ROI_HD bool is_soft() const { return method != Suppression::kHard; }

  ROI_HD int64_t ClassOf(int64_t image, int candidate) const {
    return labels ? labels[image * candidates + candidate] : candidate % classes;
  }

  template <typename Real>
  ROI_HD const Real* BoxOf(int64_t image, int candidate) const {
    const int box = shares_boxes ? candidate / classes : candidate;
    return static_cast<const Real*>(boxes) + (image * box_count + box) * format.numbers();
  }

  template <typename Score>
  ROI_HD const Score* ScoresOf(int64_t image) const {
    return static_cast<const Score*>(scores) + image * candidates;
  }

  // A score must be above this. It is rounded as the scores were, so that 0.1 is not above 0.1.
  template <typename Score>
  ROI_HD Score LeastScore() const {
    return Flushed(Score(score_threshold.value()));
  }

  template <typename Real>
  ROI_HD Real IouThreshold() const {
    return method == Suppression::kGaussian ? 0 : Max(iou_threshold.value(), 0.0);
  }

  template <typename Real>
  ROI_HD Decay<Real> DecayRule() const {
    return {method, IouThreshold<Real>(), Real(-1 / sigma), LeastScore<Real>()};
  }

  // Writes one row of the results. An index of -1 writes padding.
  template <typename Real>
  ROI_HD void Write(int64_t image, int row, Candidate<Real> kept) const {
    const int64_t at = image * max_output_size + row;
    const bool is_box = kept.index >= 0;
    indices[at] = is_box ? kept.index / classes : -1;
    if (!kept_classes) return;
    kept_classes[at] = is_box ? kept.index % classes : -1;
    static_cast<Real*>(kept_scores)[at] = kept.score;
    Real* const to = static_cast<Real*>(kept_boxes) + at * format.numbers();
    for (int k = 0; k < format.numbers(); ++k) {
      to[k] = is_box ? BoxOf<Real>(image, kept.index)[k] : 0;
    }
  }
};

// Reads a candidate's box. One with a NaN becomes empty, so it overlaps nothing in Soft-NMS too.
template <typename B>
ROI_HD B ReadCandidate(const NmsArgs& args, int64_t image, int candidate) {
  const B box = ReadBox<B>(args.BoxOf<typename B::Real>(image, candidate), {args.format});
  return box.area > 0 ? box : B{};
}

// Class-agnostic NMS searches as if there were one class, with each row's best score. One kernel
// finds those before the search, and another the classes of the few rows that were kept.
struct BestClassArgs {
  NmsArgs given;
  int rows;                        // Of one image.
  void *best_scores, *best_boxes;  // The latter is null if the classes share their boxes.

  template <typename Real>
  ROI_HD const Real* ScoresOf(int64_t row) const {
    return static_cast<const Real*>(given.scores) + row * given.classes;
  }

  // The first class with the row's best score. A row of nothing but NaN has the last.
  template <typename Real>
  ROI_HD int ClassOf(int64_t row) const {
    const Real *scores = ScoresOf<Real>(row), best = static_cast<const Real*>(best_scores)[row];
    int label = 0;
    while (label < given.classes - 1 && Flushed(scores[label]) != Flushed(best)) ++label;
    return label;
  }

  template <typename Real>
  ROI_HD void SetBest(int64_t row, Real score) const {
    static_cast<Real*>(best_scores)[row] = score;
    if (!best_boxes) return;
    const int numbers = given.format.numbers();
    const int64_t box = row * given.classes + ClassOf<Real>(row);
    for (int k = 0; k < numbers; ++k) {
      static_cast<Real*>(best_boxes)[row * numbers + k] =
          static_cast<const Real*>(given.boxes)[box * numbers + k];
    }
  }

  // `at` counts the rows of all images' results.
  template <typename Real>
  ROI_HD void NameKeptClass(int64_t at) const {
    const int index = given.indices[at];
    if (index >= 0)
      given.kept_classes[at] = ClassOf<Real>(at / given.max_output_size * rows + index);
  }
};

ROI_KERNEL(Nms, NmsArgs);
ROI_KERNEL(FindBestScores, BestClassArgs);
ROI_KERNEL(NameKeptClasses, BestClassArgs);

}  // namespace roi
