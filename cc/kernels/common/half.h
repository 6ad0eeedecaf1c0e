// The two 16-bit float types, and conversion to and from the type that sums run in.
#pragma once

#include <type_traits>

#include "cc/kernels/common/math.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace roi {

// The conversions take 32-bit lanes, one or a vector of them: `Bits` unsigned, `Floats` float.
// Narrowing rounds to nearest even. None of it depends on how the CPU treats subnormal floats.
struct Float16 {
  uint16_t bits;

  template <typename Floats, typename Bits>
  static ROI_HD Floats Widen(Bits half) {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(half));
#else
    constexpr uint32_t kRebias = (127 - 15) << 23;
    const Bits exponent = half & 0x7c00u;
    const Bits normal = ((half & 0x7fffu) << 13) + kRebias;
    const Bits subnormal = BitCast<Bits>(BitCast<Floats>(normal + (1u << 23)) - 0x1p-14f);
    const Bits magnitude = exponent == 0u        ? subnormal
                           : exponent == 0x7c00u ? normal + kRebias
                                                 : normal;
    return BitCast<Floats>(magnitude | ((half & 0x8000u) << 16));
#endif
  }

  template <typename Bits, typename Floats>
  static ROI_HD Bits Narrow(Floats value) {
#ifdef __CUDA_ARCH__
    return __half_as_ushort(__float2half_rn(value));
#else
    const Bits bits = BitCast<Bits>(value);
    const Bits magnitude = bits & 0x7fffffffu;
    const Bits normal = (magnitude - ((127u - 15) << 23) + 0xfffu + ((bits >> 13) & 1u)) >> 13;
    // At 0.5, one unit in the last place of a float is the least subnormal half.
    const Bits subnormal = BitCast<Bits>(BitCast<Floats>(magnitude) + 0.5f) - 0x3f000000u;
    const Bits half = magnitude > 0x7f800000u   ? Splat<Bits>(0x7e00u)
                      : magnitude < 0x38800000u ? subnormal
                                                : Min(normal, Splat<Bits>(0x7c00u));
    return half | ((bits >> 16) & 0x8000u);
#endif
  }
};

struct BFloat16 {
  uint16_t bits;

  template <typename Floats, typename Bits>
  static ROI_HD Floats Widen(Bits half) {
    return BitCast<Floats>(half << 16);
  }

  template <typename Bits, typename Floats>
  static ROI_HD Bits Narrow(Floats value) {
    const Bits bits = BitCast<Bits>(value);
    const Bits rounded = (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
    return value == value ? rounded : Splat<Bits>(0x7fc0u);
  }
};

template <typename T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// The type of the sums over features of type T, and of the boxes beside them.
template <typename T>
using RealOf = std::conditional_t<kIsHalf<T> || std::is_same_v<T, uint8_t>, float, T>;

// The type of what is pooled from features of type T.
template <typename T>
using ResultOf = std::conditional_t<std::is_same_v<T, uint8_t>, float, T>;

template <typename T>
ROI_HD RealOf<T> ToReal(T value) {
  if constexpr (kIsHalf<T>) {
    return T::template Widen<float>(uint32_t{value.bits});
  } else {
    return value;
  }
}

template <typename T>
ROI_HD T FromReal(RealOf<T> value) {
  if constexpr (kIsHalf<T>) {
    return T{static_cast<uint16_t>(T::template Narrow<uint32_t>(value))};
  } else {
    return value;
  }
}

}  // namespace roi
