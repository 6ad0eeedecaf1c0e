#pragma once

#include "cc/kernels/cpu/vector.h"
#include "cc/kernels/geometry/suppression.h"

namespace roi {
inline namespace ROI_ISA {

template <typename Real>
ROI_HD Box<Vector<Real>> InEveryLane(const Box<Real>& box) {
  using V = Vector<Real>;
  return {Splat<V>(box.x1), Splat<V>(box.y1),   Splat<V>(box.x2),
          Splat<V>(box.y2), Splat<V>(box.area), V{}};
}

template <typename Real>
ROI_HD void SetLane(Box<Vector<Real>>& boxes, int lane, const Box<Real>& box) {
  boxes.x1[lane] = box.x1;
  boxes.y1[lane] = box.y1;
  boxes.x2[lane] = box.x2;
  boxes.y2[lane] = box.y2;
  boxes.area[lane] = box.area;
}

// The kept boxes of one class, a vector at a time. Unused lanes hold empty boxes.
template <typename Real>
class BoxList {
 public:
  // Up to here, testing all boxes is quicker than finding the near ones in a tree.
  static constexpr int kCapacity = 128 * kLanes<Real>;

  bool Suppress(const Box<Real>& box, Real threshold) const {
    const Box<V> repeated = InEveryLane(box);
    constexpr size_t kBatch = 4;  // A branch costs as much as an overlap, so several share one.
    for (size_t first = 0; first < vectors_.size(); first += kBatch) {
      const size_t end = Min(first + kBatch, vectors_.size());
      unsigned close = 0;
      for (size_t k = first; k < end; ++k) {
        const OverlapTerms<V> terms(repeated, vectors_[k]);
        close |= LaneBits(MaySuppress(terms.intersection, terms.joint_area, threshold));
      }
      for (size_t k = first; close && k < end; ++k) {
        if (LaneBits(Suppresses(Overlap(repeated, vectors_[k]), threshold))) return true;
      }
    }
    return false;
  }

  void Add(const Box<Real>& box) {
    const int lane = size_++ % kLanes<Real>;
    SetLane(lane == 0 ? vectors_.emplace_back() : vectors_.back(), lane, box);
  }

  int size() const { return size_; }

 private:
  using V = Vector<Real>;

  std::vector<Box<V>> vectors_;
  int size_ = 0;
};

}  // namespace ROI_ISA
}  // namespace roi
