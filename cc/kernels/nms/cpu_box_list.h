// The kept boxes of hard NMS as a flat list, for results that are short.
#pragma once

#include "cc/kernels/common/cpu/box_tile.h"
#include "cc/kernels/nms/decay.h"

namespace roi {
inline namespace ROI_ISA {

// The kept boxes of one class. An IoU is at most the ratio of the two areas, so boxes are grouped
// by the exponent of their area, and a new box is compared only with those of about its size.
template <typename B, typename Real = typename B::Real>
class BoxList {
 public:
  // Up to this many boxes, a list is quicker than a hierarchy.
  static constexpr int kCapacity = 128 * kLanes<Real>;

  bool Suppress(const B& box, Real threshold) const {
    const Boxes<B> mine = InEveryLane(box);
    V highest = first_.Highest(mine, threshold, V{});
    const Real least_ratio = threshold * Real(kRoundingMargin);
    const int least = ExponentOf(box.area * least_ratio);
    const int most = least_ratio > 0 ? ExponentOf(box.area / least_ratio) : INT32_MAX;
    for (int exponent = least; exponent <= Min<int>(most, least + groups_.size() - 1); ++exponent) {
      highest = groups_[exponent % kGroups].Highest(mine, threshold, highest);
    }
    return Any(Suppresses(highest, threshold));
  }

  void Add(const B& box) {
    if (size_++ < 2 * kLanes<Real>) return first_.Add(box);  // Most classes have no more.
    groups_.resize(kGroups);
    groups_[ExponentOf(box.area) % kGroups].Add(box);
  }

  int size() const { return size_; }

 private:
  using V = Vector<Real>;
  static constexpr int kGroups = 16;

  struct Group {
    std::vector<Boxes<B>> vectors;  // Unused lanes hold empty boxes.
    int size = 0;

    // Raises `highest` above the threshold if any IoU with `box` is.
    ROI_HD V Highest(const Boxes<B>& box, Real threshold, V highest) const {
      for (size_t k = 0; k < vectors.size(); ++k) {
        if constexpr (B::kNumbers == 5) {  // A bound costs far less than the IoU of rotated boxes.
          const V least = threshold * Real(kRoundingMargin) * Max(vectors[k].area, box.area);
          if (!Any(SharedAtMost(vectors[k], box) > least)) continue;
        }
        highest = Max(Overlap(vectors[k], box), highest);
        if (k % 16 == 15 && Any(Suppresses(highest, threshold))) break;
      }
      return highest;
    }

    void Add(const B& box) {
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
