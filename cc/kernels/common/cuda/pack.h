// Packs of channels in a GPU thread's registers, with 16-byte loads and stores.
#pragma once

#include <initializer_list>
#include <tuple>

#include "cc/kernels/common/half.h"
#include "cc/kernels/common/pack.h"

namespace roi {

// Loads what no thread of this launch writes, which lets nvcc move the load ahead of any store.
template <typename Value>
__device__ __forceinline__ Value LoadConstant(const Value* from) {
#ifdef __CUDA_ARCH__
  constexpr int kBytes = alignof(Value);
  using Word = std::tuple_element_t<(kBytes > 1) + (kBytes > 2) + (kBytes > 4) + (kBytes > 8),
                                    std::tuple<uint8_t, uint16_t, uint32_t, uint2, uint4>>;
  Word words[sizeof(Value) / sizeof(Word)];
  ROI_UNROLL for (size_t k = 0; k < sizeof words / sizeof(Word); ++k) {
    words[k] = __ldg(reinterpret_cast<const Word*>(from) + k);
  }
  Value value;
  memcpy(&value, words, sizeof value);
  return value;
#else
  return *from;
#endif
}

// Values that are adjacent in memory, and are read and written as a whole. No instruction moves
// three values, so a run of three needs only the alignment of one.
template <typename T, int count>
struct alignas(count == 3               ? sizeof(T)
               : sizeof(T) * count < 16 ? sizeof(T) * count
                                        : 16) Adjacent {
  T value[count];

  static ROI_HD Adjacent Load(const T* from) { return *reinterpret_cast<const Adjacent*>(from); }

  ROI_HD void Store(T* to) const {
#ifdef __CUDA_ARCH__
    if constexpr (alignof(Adjacent) == 16) {  // nvcc would split a plain assignment into words.
      uint4 parts[sizeof(Adjacent) / 16];
      memcpy(parts, value, sizeof parts);
      ROI_UNROLL for (size_t k = 0; k < sizeof parts / 16; ++k) {
        __stwb(reinterpret_cast<uint4*>(to) + k, parts[k]);
      }
      return;
    }
#endif
    *reinterpret_cast<Adjacent*>(to) = *this;
  }
};

// The channels of one thread: 16 bytes of features, or a single value.
template <typename R, int channels>
struct ThreadTraits {
  using Real = R;
  using Unit = R;
  using IndexUnit = int32_t;
  static constexpr int kChannels = channels;
  static constexpr int kUnits = channels;

  template <typename T, typename U>
  static ROI_HD void Load(const T* from, U* units) {
    const auto run = Adjacent<T, channels>::Load(from);
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) units[u] = ToReal(run.value[u]);
  }

  template <typename T, typename U>
  static ROI_HD void Store(const U* units, T* to, bool) {
    Adjacent<T, channels> run;
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) run.value[u] = FromReal<T>(units[u]);
    run.Store(to);
  }

  static ROI_HD Unit MultiplyAdd(Unit a, Unit b, Unit c) { return std::fma(a, b, c); }
};

inline bool AreAligned(std::initializer_list<const void*> tensors) {
  uintptr_t bits = 0;
  for (const void* tensor : tensors) bits |= reinterpret_cast<uintptr_t>(tensor);
  return bits % 16 == 0;
}

// Calls `body` with the widest pack that fits. `adjacent_and_aligned` allows 16-byte loads.
template <typename T, typename Body>
void WithPack(int64_t channels, bool adjacent_and_aligned, Body body) {
  constexpr int kWide = 16 / sizeof(T);
  if (adjacent_and_aligned && channels % kWide == 0)
    return body(Pack<ThreadTraits<RealOf<T>, kWide>>{});
  body(Pack<ThreadTraits<RealOf<T>, 1>>{});
}

}  // namespace roi
