// The arguments of the kernels of box_iou.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/box_lists.h"
#include "cc/kernels/common/geometry/rotated_overlap.h"

namespace roi {

struct IouArgs {
  DType type;
  OverlapRule rule;
  bool paired;  // Then both are single lists of one length, and `overlaps` is as long.
  BoxLists first, second;
  BoxLists rows;  // Numbers the rows of `overlaps`: the first list of each image, shared or not.
  void* overlaps;

  // In place of `overlaps`, for a gradient.
  const void* upstream;
  bool of_first;  // Whose gradient is wanted.
  void* gradient;

  ROI_HD const BoxLists& own() const { return of_first ? first : second; }
  ROI_HD const BoxLists& other() const { return of_first ? second : first; }

  // A shared list has one gradient, summed over all images. Any number of empty lists takes no
  // memory, so it must take no time.
  ROI_HD int64_t images_of_a_list() const {
    return other().count == 0 ? 0 : own().shared ? rows.lists : 1;
  }
  // About how many boxes a box of the own list is compared with.
  double partners() const {
    return paired ? 1 : double(rows.total()) * second.count / own().total();
  }

  ROI_HD int64_t PairOffset(int64_t image, int64_t row, int64_t column) const {
    return (rows.Start(image) + row) * second.count + column;
  }
  template <typename Real>
  ROI_HD const Real* UpstreamAt(int64_t image, int64_t row, int64_t column) const {
    return static_cast<const Real*>(upstream) + PairOffset(image, row, column);
  }
};

ROI_KERNEL(BoxIou, IouArgs);
ROI_KERNEL(BoxIouGradient, IouArgs);

}  // namespace roi
