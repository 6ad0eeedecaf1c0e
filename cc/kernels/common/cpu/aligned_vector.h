// A std::vector that starts on a cache line, so that no SIMD vector in it straddles two.
#pragma once

#include <new>
#include <vector>

#include "cc/kernels/common/cpu/isa.h"

namespace roi {
inline namespace ROI_ISA {

template <typename T>
struct LineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kLine{64};

  T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), kLine)); }
  void deallocate(T* values, size_t) { operator delete(values, kLine); }
};
template <typename T>
using AlignedVector = std::vector<T, LineAllocator<T>>;

}  // namespace ROI_ISA
}  // namespace roi
