// Vectors of the instruction set that this file is compiled for, on GCC's vector extensions.
#pragma once

#include "cc/kernels/core/backend.h"
#include "cc/kernels/core/half.h"

// Each instruction set has its own namespace, or the linker would merge their inline functions.
#ifdef ROI_COMPILING_AVX2
#include <immintrin.h>
#define ROI_ISA avx2
#else
#define ROI_ISA baseline
#endif

namespace roi {
inline namespace ROI_ISA {

#ifdef ROI_COMPILING_AVX2
using ThisIsa = Avx2;
constexpr int kVectorBytes = 32;
#else
using ThisIsa = Baseline;
constexpr int kVectorBytes = 16;
#endif

template <typename T, int count>
struct LanesOf {
  typedef T Type __attribute__((vector_size(count * sizeof(T))));
};
template <typename T, int count>
using Lanes = typename LanesOf<T, count>::Type;

template <typename Real>
constexpr int kLanes = kVectorBytes / sizeof(Real);
template <typename Real>
using Vector = Lanes<Real, kLanes<Real>>;
// Integers in lanes as wide as those of Vector<Real>, as its comparisons give them.
template <typename Real>
using IndexVector = decltype(Vector<Real>{} < Vector<Real>{});

// Reads `bytes` bytes and no more into the start of a vector whose rest is zero.
template <typename V, int bytes>
ROI_HD V ReadBytes(const void* from) {
  if constexpr (bytes == sizeof(V)) {
    V whole;
    memcpy(&whole, from, bytes);
    return whole;
  } else {
    // Through general registers: a small store read back as a vector would stall.
    using Words = Lanes<uint64_t, sizeof(V) / 8>;
    uint64_t words[2] = {};
    memcpy(words, from, bytes);
    if constexpr (bytes <= 8) {
      return BitCast<V>(Words{words[0]});
    } else {
      return BitCast<V>(Words{words[0], words[1]});
    }
  }
}

// Loads `count` elements, a power of two up to a whole vector.
template <int count, typename T>
ROI_HD Vector<RealOf<T>> LoadVector(const T* from) {
  if constexpr (kIsHalf<T>) {
    const auto halves = ReadBytes<Lanes<uint16_t, kLanes<float>>, count * 2>(from);
#ifdef ROI_COMPILING_AVX2
    if constexpr (std::is_same_v<T, Float16>) return _mm256_cvtph_ps(__m128i(halves));
    const auto bits = Vector<uint32_t>(_mm256_cvtepu16_epi32(__m128i(halves)));
#else
    const auto bits = __builtin_convertvector(halves, Vector<uint32_t>);
#endif
    return T::template Widen<Vector<float>>(bits);
  } else {
    return ReadBytes<Vector<T>, count * sizeof(T)>(from);
  }
}

template <int count, typename T>
ROI_HD void StoreVector(Vector<RealOf<T>> value, T* to) {
  if constexpr (kIsHalf<T>) {
    const auto bits = T::template Narrow<Vector<uint32_t>>(value);
#ifdef ROI_COMPILING_AVX2
    const __m128i halves = std::is_same_v<T, Float16>
                               ? _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)
                               : _mm_packus_epi32(_mm256_castsi256_si128(__m256i(bits)),
                                                  _mm256_extracti128_si256(__m256i(bits), 1));
#else
    const auto halves = __builtin_convertvector(bits, Lanes<uint16_t, kLanes<float>>);
#endif
    memcpy(to, &halves, count * 2);
  } else {
    memcpy(to, &value, count * sizeof(T));
  }
}

// For the end of a list: as many lanes as `count` allows. The others load as zero.
template <typename Real>
ROI_HD Vector<Real> LoadUpTo(int64_t count, const Real* from) {
  if (count >= kLanes<Real>) return LoadVector<kLanes<Real>>(from);
  Vector<Real> part{};
  ROI_UNROLL for (int i = 0; i < kLanes<Real>; ++i) part[i] = i < count ? from[i] : 0;
  return part;
}

template <typename Real>
ROI_HD void StoreUpTo(int64_t count, Vector<Real> value, Real* to) {
  if (count >= kLanes<Real>) return StoreVector<kLanes<Real>>(value, to);
  ROI_UNROLL for (int i = 0; i < kLanes<Real>; ++i) {
    if (i < count) to[i] = value[i];
  }
}

template <typename V>
ROI_HD LaneOf<V> SumOfLanes(V value) {
  LaneOf<V> sum = 0;
  for (int i = 0; i < kLanes<LaneOf<V>>; ++i) sum += value[i];
  return sum;
}

template <typename V>
ROI_HD V MultiplyAdd(V a, V b, V c) {
#ifdef ROI_COMPILING_AVX2
  if constexpr (std::is_same_v<V, Vector<float>>) {
    return _mm256_fmadd_ps(a, b, c);
  } else {
    return _mm256_fmadd_pd(a, b, c);
  }
#else
  return a * b + c;
#endif
}

// Whether any lane of a comparison's result is true.
template <typename Mask>
ROI_HD bool Any(Mask mask) {
#ifdef ROI_COMPILING_AVX2
  return _mm256_movemask_epi8(__m256i(mask));
#else
  const auto words = BitCast<Vector<uint64_t>>(mask);
  return words[0] | words[1];
#endif
}

}  // namespace ROI_ISA
}  // namespace roi
