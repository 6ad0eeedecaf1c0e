#pragma once

#include "cc/kernels/cpu/transpose.h"
#include "cc/kernels/geometry/overlap.h"

namespace roi {
inline namespace ROI_ISA {

// A stretch of a list of boxes with an array for each coordinate, so that a vector holds as many
// boxes as it has lanes. Empty boxes fill up the last vector.
template <typename Real, int capacity = 512>
class BoxTile {
 public:
  static constexpr int kCapacity = capacity;
  static constexpr int kStep = kLanes<Real>;

  // Takes as many of the `count` boxes as fit.
  void Load(const Real* xyxy, int64_t count, OverlapRule rule = {}) {
    size_ = Min<int64_t>(count, capacity);
    for (int i = 0; i < size_; i += kStep) {
      Vector<Real> v[4];
      ROI_UNROLL for (int k = 0; k < 4; ++k) {
        const int at = Min(i * 4 + k * kStep, size_ * 4);
        v[k] = LoadUpTo(size_ * 4 - at, xyxy + at);
      }
      TransposeVectors<kStep, 4>(v);
      const auto box = Box<Vector<Real>>::Of(v[0], v[1], v[2], v[3], rule.offset);
      const Vector<Real> fields[] = {box.x1, box.y1, box.x2, box.y2, box.area, box.angle};
      ROI_UNROLL for (int k = 0; k < kFields; ++k) StoreVector<kStep>(fields[k], fields_[k] + i);
    }
    if (rule.mode != OverlapMode::kCiou) return;
    for (int i = 0; i < size_; ++i) fields_[kFields - 1][i] = AngleOf((*this)[i]);
  }

  int size() const { return size_; }

  ROI_HD Box<Real> operator[](int i) const {
    return Gather([&](const Real* field) { return field[i]; });
  }
  // Box `i` in every lane.
  ROI_HD Box<Vector<Real>> Repeated(int i) const {
    return Gather([&](const Real* field) { return Splat<Vector<Real>>(field[i]); });
  }
  // Box `i` and those after it.
  ROI_HD Box<Vector<Real>> From(int i) const {
    return Gather([&](const Real* field) { return LoadVector<kStep>(field + i); });
  }

 private:
  static constexpr int kFields = 6;

  template <typename Read>
  ROI_HD auto Gather(Read read) const {
    return Box<decltype(read(nullptr))>{read(fields_[0]), read(fields_[1]), read(fields_[2]),
                                        read(fields_[3]), read(fields_[4]), read(fields_[5])};
  }

  alignas(kVectorBytes) Real fields_[kFields][capacity];
  int size_ = 0;
};

}  // namespace ROI_ISA
}  // namespace roi
