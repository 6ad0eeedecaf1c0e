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

// The kept boxes of one class. An IoU is at most the ratio of the two areas, so boxes are grouped
// by the exponent of their area, and a new box is compared only with those of about its size.
template <typename Real>
class BoxList {
 public:
  // Up to here, a list is quicker than a tree.
  static constexpr int kCapacity = 128 * kLanes<Real>;

  bool Suppress(const Box<Real>& box, Real threshold) const {
    const Box<V> mine = InEveryLane(box);
    V highest = first_.Highest(mine, threshold, V{});
    const Real least_ratio = threshold * Real(kRoomForRounding);
    const int least = ExponentOf(box.area * least_ratio);
    const int most = least_ratio > 0 ? ExponentOf(box.area / least_ratio) : INT32_MAX;
    for (int exponent = least; exponent <= Min<int>(most, least + groups_.size() - 1); ++exponent) {
      highest = groups_[exponent % kGroups].Highest(mine, threshold, highest);
    }
    return Any(Suppresses(highest, threshold));
  }

  void Add(const Box<Real>& box) {
    if (size_++ < 2 * kLanes<Real>) return first_.Add(box);  // Most classes have no more.
    groups_.resize(kGroups);
    groups_[ExponentOf(box.area) % kGroups].Add(box);
  }

  int size() const { return size_; }

 private:
  using V = Vector<Real>;
  static constexpr int kGroups = 16;

  struct Group {
    std::vector<Box<V>> vectors;  // Unused lanes hold empty boxes.
    int size = 0;

    // Raises `highest` to the IoUs with `box`, or at least above the threshold.
    ROI_HD V Highest(const Box<V>& box, Real threshold, V highest) const {
      for (size_t k = 0; k < vectors.size(); ++k) {
        highest = Max(Overlap(box, vectors[k]), highest);
        if (k % 16 == 15 && Any(Suppresses(highest, threshold))) break;
      }
      return highest;
    }

    void Add(const Box<Real>& box) {
      const int lane = size++ % kLanes<Real>;
      SetLane(lane == 0 ? vectors.emplace_back() : vectors.back(), lane, box);
    }
  };

  static int ExponentOf(Real area) {
    return BitCast<BitsOf<Real>>(std::fabs(area)) >> (std::numeric_limits<Real>::digits - 1);
  }

  Group first_;
  std::vector<Group> groups_;
  int size_ = 0;
};

}  // namespace ROI_ISA
}  // namespace roi
