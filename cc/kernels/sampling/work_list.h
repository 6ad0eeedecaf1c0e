// The items that the CPU's threads share out: the rows of given points, or rotated boxes.
#pragma once

#include <vector>

#include "cc/kernels/sampling/op.h"

namespace roi {

// Some heads of some items.
struct SumBlock {
  int64_t begin, end, first_head, end_head;
  const int64_t* boxes;  // Of the items, if they are boxes.
};

class WorkList {
 public:
  // Boxes go by image and then by place, so that each finds in the cache what the last one read.
  explicit WorkList(const PointArgs& args);

  int64_t count() const { return count_; }
  double item_cost() const { return item_cost_; }  // In values read.

  SumBlock Items(int64_t begin, int64_t end) const {
    return {begin, end, 0, args_.heads.value(), boxes_.data()};
  }
  SumBlock OfHead(int64_t image, int64_t head) const;

 private:
  template <typename Real>
  void SortBoxes();

  const PointArgs& args_;
  int64_t count_;
  double item_cost_;
  std::vector<int64_t> boxes_, images_;  // A box that is not live has the image -1.
};

}  // namespace roi
