// Moves vectors to and from memory. Nothing here touches a byte more than it is asked to.
#pragma once

#include "cc/kernels/common/cpu/isa.h"

namespace roi {
inline namespace ROI_ISA {

template <typename T>
ROI_HD T Read(const void* from) {
  T value;
  memcpy(&value, from, sizeof value);
  return value;
}

// Reads `bytes` bytes into the start of a vector whose rest is zero. It widens in registers, as a
// small store that is read back wider would stall.
template <typename V, int bytes>
ROI_HD V ReadBytes(const void* from) {
  if constexpr (bytes == sizeof(V)) {
    return Read<V>(from);
  } else if constexpr (bytes == 2) {
    return BitCast<V>(Lanes<uint32_t, sizeof(V) / 4>{Read<uint16_t>(from)});
  } else if constexpr (bytes <= 8) {
    using Word = std::conditional_t<bytes == 4, uint32_t, uint64_t>;
    return BitCast<V>(Lanes<Word, sizeof(V) / bytes>{Read<Word>(from)});
  } else {
    return BitCast<V>(WithZeroUpperHalf(ReadBytes<Lanes<long long, sizeof(V) / 16>, bytes>(from)));
  }
}

// Loads `count` elements, a power of two up to a whole vector.
template <int count, typename T>
ROI_HD Vector<RealOf<T>> LoadVector(const T* from) {
  if constexpr (std::is_same_v<T, Float16>) {
    return FromFloat16(ReadBytes<Halves, count * 2>(from));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return FromBFloat16(ReadBytes<Halves, count * 2>(from));
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    static_assert(count <= 4);
    uint32_t word = 0;
    memcpy(&word, from, count);
    const Words bytes = Splat<Words>(word) >> Words{0, 8, 16, 24} & Words{255, 255, 255, 255};
    return __builtin_convertvector(IndexVector<float>(bytes), Floats);
  } else {
    return ReadBytes<Vector<T>, count * sizeof(T)>(from);
  }
}

// Loads a whole vector of doubles. By itself, GCC would widen floats in two halves.
template <typename Real>
ROI_HD Doubles LoadDoubles(const Real* from) {
  const auto values = Read<Lanes<Real, kLanes<double>>>(from);
#ifdef ROI_X86
  if constexpr (std::is_same_v<Real, float>) return ROI_X86(cvtps_pd)(values);
#endif
  return __builtin_convertvector(values, Doubles);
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

// Loads as many lanes as `count` allows, for the end of a list. The other lanes are zero.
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

template <typename Indices>
ROI_HD Indices LaneNumbers() {
  Indices numbers{};
  ROI_UNROLL for (int lane = 0; lane < kLanes<LaneOf<Indices>>; ++lane) numbers[lane] = lane;
  return numbers;
}

// A butterfly reduction: each lane meets its partner at every distance, so all lanes get the
// result.
template <typename V, typename Combine>
ROI_HD V AcrossLanes(V value, Combine combine) {
  ROI_UNROLL for (int distance = 1; distance < kLanes<LaneOf<V>>; distance *= 2) {
    value =
        combine(value, __builtin_shuffle(value, LaneNumbers<decltype(value < value)>() ^ distance));
  }
  return value;
}

template <typename V>
ROI_HD V MaxOfLanes(V value) {
  return AcrossLanes(value, [](V a, V b) { return Max(a, b); });
}

template <typename V>
ROI_HD V MinOfLanes(V value) {
  return AcrossLanes(value, [](V a, V b) { return Min(a, b); });
}

// A bit for each lane of a comparison's result.
template <typename Mask>
ROI_HD unsigned LaneBits(Mask mask) {
#if ROI_VECTOR_BYTES == 64
  return sizeof mask[0] == 4 ? _mm512_movepi32_mask(__m512i(mask))
                             : _mm512_movepi64_mask(__m512i(mask));
#elif ROI_VECTOR_BYTES == 32
  return sizeof mask[0] == 4 ? _mm256_movemask_ps(__m256(mask)) : _mm256_movemask_pd(__m256d(mask));
#else
  unsigned bits = 0;
  ROI_UNROLL for (int lane = 0; lane < kLanes<LaneOf<Mask>>; ++lane) bits |= mask[lane] & 1 << lane;
  return bits;
#endif
}

template <typename Body>
ROI_HD void ForEachBit(unsigned bits, Body body) {
  for (; bits != 0; bits &= bits - 1) body(__builtin_ctz(bits));
}

}  // namespace ROI_ISA
}  // namespace roi
