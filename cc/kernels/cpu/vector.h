// Moves vectors to and from memory. Nothing here touches a byte more than it is asked to.
#pragma once

#include "cc/kernels/cpu/isa.h"

namespace roi {
inline namespace ROI_ISA {

// Reads `bytes` bytes into the start of a vector whose rest is zero.
template <typename V, int bytes>
ROI_HD V ReadBytes(const void* from) {
  if constexpr (bytes == sizeof(V)) {
    V whole;
    memcpy(&whole, from, bytes);
    return whole;
  } else {
    // Through registers: a small store read back as a vector would stall.
    using Longs = Lanes<uint64_t, sizeof(V) / 8>;
    uint64_t w[4] = {};
    memcpy(w, from, bytes);
    if constexpr (bytes <= 8) return BitCast<V>(Longs{w[0]});
    if constexpr (bytes == 16) return BitCast<V>(Longs{w[0], w[1]});
    if constexpr (bytes == 32) return BitCast<V>(Longs{w[0], w[1], w[2], w[3]});
  }
}

// Loads `count` elements, a power of two up to a whole vector.
template <int count, typename T>
ROI_HD Vector<RealOf<T>> LoadVector(const T* from) {
  if constexpr (std::is_same_v<T, Float16>) {
    return FromFloat16(ReadBytes<Halves, count * 2>(from));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return BFloat16::Widen<Floats>(ToWords(ReadBytes<Halves, count * 2>(from)));
  } else {
    return ReadBytes<Vector<T>, count * sizeof(T)>(from);
  }
}

// The vector as memory holds it in type T.
template <typename T>
ROI_HD auto Stored(Vector<RealOf<T>> value) {
  if constexpr (std::is_same_v<T, Float16>) {
    return ToFloat16(value);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return ToHalves(BFloat16::Narrow<Words>(value));
  } else {
    return value;
  }
}

template <int count, typename T>
ROI_HD void StoreVector(Vector<RealOf<T>> value, T* to) {
  const auto stored = Stored<T>(value);
  memcpy(to, &stored, count * sizeof(T));
}

// For the end of a list: as many lanes as `count` allows. The others load as zero.
template <typename Real>
ROI_HD Vector<Real> LoadUpTo(int64_t count, const Real* from) {
  if (__builtin_expect(count >= kLanes<Real>, 1)) return LoadVector<kLanes<Real>>(from);
  Vector<Real> part{};
  for (int i = 0; i < count; ++i) part[i] = from[i];
  return part;
}

template <typename V, typename T>
ROI_HD void StoreUpTo(int64_t count, V value, T* to) {
  constexpr int kCount = sizeof(V) / sizeof(T);
  if (__builtin_expect(count >= kCount, 1)) return void(memcpy(to, &value, sizeof value));
  ROI_UNROLL for (int i = 0; i < kCount; ++i) {
    if (i >= count) return;
    to[i] = value[i];
  }
}

template <typename V>
ROI_HD LaneOf<V> SumOfLanes(V value) {
  LaneOf<V> sum = 0;
  for (int i = 0; i < kLanes<LaneOf<V>>; ++i) sum += value[i];
  return sum;
}

// Whether any lane of a comparison's result is true.
template <typename Mask>
ROI_HD bool Any(Mask mask) {
  return AnyBit(BitCast<Words>(mask));
}

}  // namespace ROI_ISA
}  // namespace roi
