// What the ops that compare two lists of boxes share.
#pragma once

#include "cc/kernels/common/box_format.h"
#include "cc/kernels/common/op.h"

namespace roi {

// One list of boxes for each image, back to back, or one list that all images share.
struct BoxLists {
  const void* data;
  int64_t lists;
  int64_t count;  // Boxes in one list, or in all lists if they are ragged.
  bool shared;
  const int64_t* starts;  // Where ragged lists start. Bad values are clamped to the boxes.

  static BoxLists Of(const Tensor& boxes) {
    const bool shared = boxes.shape.size() == 2;
    return {boxes.data, shared ? 1 : boxes.shape[0], boxes.shape.rbegin()[1], shared, nullptr};
  }

  ROI_HD int64_t total() const { return starts ? count : lists * count; }

  ROI_HD int64_t Start(int64_t list) const {
    if (!starts || list == 0) return list * count;
    return list == lists ? count : Clamp<int64_t>(starts[list], 0, count);
  }

  ROI_HD int64_t CountOf(int64_t image) const {
    return starts ? Start(image + 1) - Start(image) : count;
  }

  // The list of a box that is counted through all lists.
  ROI_HD int64_t ListOf(int64_t box) const {
    if (!starts) return box / count;
    return FirstWhere(lists - 1, [&](int64_t list) { return Start(list + 1) > box; });
  }

  // Calls `body(list, first_box, count)` for each list's part of the boxes `begin` to `end`.
  template <typename Body>
  ROI_HD void ForEachPart(int64_t begin, int64_t end, Body body) const {
    while (begin < end) {
      const int64_t list = ListOf(begin), stop = Min(Start(list + 1), end);
      body(list, begin - Start(list), stop - begin);
      begin = stop;
    }
  }

  // The numbers of a box of type `B`.
  template <typename B, typename Real = typename B::Real>
  ROI_HD const Real* At(int64_t image, int64_t box) const {
    return static_cast<const Real*>(data) + ((shared ? 0 : Start(image)) + box) * B::kNumbers;
  }
};

inline int64_t CountImages(const Tensor& first, const Tensor& second) {
  return first.shape.size() == 3 ? first.shape[0] : second.shape.size() == 3 ? second.shape[0] : 1;
}

// Matches the first two inputs with [N, 4] and [M, 4], either of which may have a batch axis.
// Returns the batch axes of the result, or nothing while a rank is unknown.
inline std::optional<Axes> TwoBoxLists(ShapeRules& rules, const char* first, const char* second,
                                       BoxFormat format) {
  const auto batch = [&](int input) { return rules.Rank(input) >= 3 ? Axes{"B"} : Axes{}; };
  rules.Input(first, batch(0) + Axes{"N", format.axis()});
  rules.Input(second, batch(1) + Axes{"M", format.axis()});
  if (rules.Rank(0) == 3 || rules.Rank(1) == 3) return Axes{"B"};
  if (rules.Rank(0) == kUnknown || rules.Rank(1) == kUnknown) return std::nullopt;
  return Axes{};
}

}  // namespace roi
