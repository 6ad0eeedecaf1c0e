// The instruction set that this file is compiled for, and the few steps for which GCC's vector
// extensions do not find its best instruction.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/cpu/intrinsics.h"
#include "cc/kernels/common/half.h"

// Each instruction set has its own namespace, or the linker would merge their inline functions.
#if ROI_VECTOR_BYTES == 64
#define ROI_ISA avx512
#elif ROI_VECTOR_BYTES == 32
#define ROI_ISA avx2
#else
#define ROI_ISA baseline
#endif

namespace roi {
inline namespace ROI_ISA {

constexpr int kVectorBytes = ROI_VECTOR_BYTES;

// On x86 the baseline serves only CPUs without AVX2, so it is written to compile quickly. On Arm it
// is the main path.
#ifdef __x86_64__
constexpr bool kIsFallbackIsa = kVectorBytes == 16;
#else
constexpr bool kIsFallbackIsa = false;
#endif

template <typename T, int count>
struct LanesOf {
  typedef T Type __attribute__((vector_size(count * sizeof(T))));
};
template <typename T, int count>
using Lanes = typename LanesOf<T, count>::Type;

template <typename T>
constexpr int kLanes = kVectorBytes / sizeof(T);
template <typename T>
using Vector = Lanes<T, kLanes<T>>;
// Integers in lanes as wide as those of Vector<Real>, as its comparisons give them.
template <typename Real>
using IndexVector = decltype(Vector<Real>{} < Vector<Real>{});

using Floats = Vector<float>;
using Doubles = Vector<double>;
using Words = Vector<uint32_t>;
using Halves = Lanes<uint16_t, kLanes<float>>;

#if ROI_VECTOR_BYTES == 64

using ThisIsa = Avx512;
#define ROI_X86(name) _mm512_##name

ROI_HD Floats MultiplyAdd(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
ROI_HD Doubles MultiplyAdd(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }
ROI_HD Floats FromBFloat16(Halves bits) {
  return BFloat16::Widen<Floats>(Words(_mm512_cvtepu16_epi32(__m256i(bits))));
}
ROI_HD Halves ToHalves(Words bits) { return Halves(_mm512_cvtepi32_epi16(__m512i(bits))); }
ROI_HD Floats FromFloat16(Halves bits) { return _mm512_cvtph_ps(__m256i(bits)); }
ROI_HD Halves ToFloat16(Floats value) { return Halves(_mm512_cvtps_ph(value, 0)); }
ROI_HD bool AnyBit(Words bits) { return _mm512_test_epi32_mask(__m512i(bits), __m512i(bits)); }

#elif ROI_VECTOR_BYTES == 32

using ThisIsa = Avx2;
#define ROI_X86(name) _mm256_##name

ROI_HD Floats MultiplyAdd(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
ROI_HD Doubles MultiplyAdd(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
// One shuffle, as the load itself can fill both halves of the vector. A -1 gives a byte of zero.
ROI_HD Floats FromBFloat16(Halves bits) {
  const __m256i order = _mm256_setr_epi16(-1, 0x100, -1, 0x302, -1, 0x504, -1, 0x706,  //
                                          -1, 0x908, -1, 0xb0a, -1, 0xd0c, -1, 0xf0e);
  return Floats(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(__m128i(bits)), order));
}
ROI_HD Halves ToHalves(Words bits) {
  return Halves(_mm_packus_epi32(_mm256_castsi256_si128(__m256i(bits)),
                                 _mm256_extracti128_si256(__m256i(bits), 1)));
}
ROI_HD Floats FromFloat16(Halves bits) { return _mm256_cvtph_ps(__m128i(bits)); }
ROI_HD Halves ToFloat16(Floats value) { return Halves(_mm256_cvtps_ph(value, 0)); }
ROI_HD bool AnyBit(Words bits) { return _mm256_movemask_epi8(__m256i(bits)); }

#else

using ThisIsa = Baseline;

ROI_HD Floats MultiplyAdd(Floats a, Floats b, Floats c) { return a * b + c; }
ROI_HD Doubles MultiplyAdd(Doubles a, Doubles b, Doubles c) { return a * b + c; }
ROI_HD Words ToWords(Halves bits) { return __builtin_convertvector(bits, Words); }
ROI_HD Halves ToHalves(Words bits) { return __builtin_convertvector(bits, Halves); }
ROI_HD Floats FromBFloat16(Halves bits) { return BFloat16::Widen<Floats>(ToWords(bits)); }
ROI_HD Floats FromFloat16(Halves bits) { return Float16::Widen<Floats>(ToWords(bits)); }
ROI_HD Halves ToFloat16(Floats value) { return ToHalves(Float16::Narrow<Words>(value)); }
ROI_HD bool AnyBit(Words bits) {
  const auto pairs = BitCast<Vector<uint64_t>>(bits);
  return pairs[0] | pairs[1];
}

#endif

#if ROI_VECTOR_BYTES >= 32
ROI_HD __m256i WithZeroUpperHalf(__m128i bits) { return _mm256_zextsi128_si256(bits); }
ROI_HD __m256i Joined(__m128i low, __m128i high) { return _mm256_set_m128i(high, low); }
#endif
#if ROI_VECTOR_BYTES == 64
ROI_HD __m512i WithZeroUpperHalf(__m256i bits) { return _mm512_zextsi256_si512(bits); }
ROI_HD __m512i Joined(__m256i low, __m256i high) {
  return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}
#endif

}  // namespace ROI_ISA

template <>
struct MaskTest<kVectorBytes> {
  template <typename Mask>
  static ROI_HD bool Any(Mask mask) {
    return AnyBit(BitCast<Words>(mask));
  }
};

#ifdef ROI_X86
// Min and max by intrinsics. If one operand is a constant, GCC would otherwise compare and blend.
template <>
struct Extremes<Floats> {
  static ROI_HD Floats Min(Floats a, Floats b) { return ROI_X86(min_ps)(a, b); }
  static ROI_HD Floats Max(Floats a, Floats b) { return ROI_X86(max_ps)(a, b); }
};
#endif

}  // namespace roi
