// Boxes in structure-of-arrays layout, for the vector loops of IoU, matching and NMS.
#pragma once

#include "cc/kernels/common/cpu/transpose.h"
#include "cc/kernels/common/geometry/rotated_overlap.h"

namespace roi {
inline namespace ROI_ISA {

// A box of type `B` in each lane.
template <typename B>
using Boxes = typename B::template With<Vector<typename B::Real>>;

template <typename B>
ROI_HD Boxes<B> InEveryLane(const B& box) {
  Boxes<B> boxes;
  B::ForEachField([](auto& to, auto from) { to = Splat<Vector<typename B::Real>>(from); }, boxes,
                  box);
  return boxes;
}

template <typename B>
ROI_HD void SetLane(Boxes<B>& boxes, int lane, const B& box) {
  B::ForEachField([&](auto& to, auto from) { to[lane] = from; }, boxes, box);
}

// A stretch of a list of boxes with an array for each field, so that a vector holds as many boxes
// as it has lanes. Empty boxes fill up the last vector.
template <typename B, int capacity = 512>
class BoxTile {
 public:
  using Real = typename B::Real;
  static constexpr int kCapacity = capacity;
  static constexpr int kStep = kLanes<Real>;

  // Takes as many of the `count` boxes as fit.
  void Load(const Real* from, int64_t count, OverlapRule rule) {
    size_ = Min<int64_t>(count, capacity);
    for (int i = 0; i < size_; i += kStep) {
      Vector<Real> numbers[B::kNumbers] = {};
      if constexpr (B::kNumbers == 4) {
        ROI_UNROLL for (int k = 0; k < 4; ++k) {
          const int at = Min(i * 4 + k * kStep, size_ * 4);
          numbers[k] = LoadUpTo(size_ * 4 - at, from + at);
        }
        TransposeVectors<kStep, 4>(numbers);
      } else {
        for (int lane = 0; lane < Min(size_ - i, +kStep); ++lane) {
          for (int k = 0; k < B::kNumbers; ++k)
            numbers[k][lane] = from[(i + lane) * B::kNumbers + k];
        }
      }
      const auto boxes = Boxes<B>::Of(numbers, rule);
      int k = 0;
      B::ForEachField([&](auto field) { StoreVector<kStep>(field, fields_[k++] + i); }, boxes);
    }
  }

  int size() const { return size_; }

  ROI_HD B operator[](int i) const {
    return Gather<B>([&](const Real* field) { return field[i]; });
  }
  // Box `i` in every lane.
  ROI_HD Boxes<B> Repeated(int i) const { return InEveryLane((*this)[i]); }
  // Box `i` and those after it.
  ROI_HD Boxes<B> From(int i) const {
    return Gather<Boxes<B>>([&](const Real* field) { return LoadVector<kStep>(field + i); });
  }

 private:
  template <typename Result, typename Read>
  ROI_HD Result Gather(Read read) const {
    Result result;
    int k = 0;
    B::ForEachField([&](auto& field) { field = read(fields_[k++]); }, result);
    return result;
  }

  alignas(kVectorBytes) Real fields_[sizeof(B) / sizeof(Real)][capacity];
  int size_ = 0;
};

}  // namespace ROI_ISA
}  // namespace roi
