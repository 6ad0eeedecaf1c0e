// Fills the lanes of vectors from scattered runs of memory, and converts between interleaved
// channels and a vector for each.
//
// A gather instruction makes a load for each word. Here a run of up to four words is one load, and
// shuffles then deal its words out.
#pragma once

#include "cc/kernels/common/cpu/transpose.h"

namespace roi {
inline namespace ROI_ISA {

// Lane k of `words[w]` gets the w-th word from `base + offsets[k]` on.
template <int count>
ROI_HD void GatherWords(const char* base, const uint32_t* offsets, Words* words) {
  constexpr int kTaken = count >= 4 ? 4 : count >= 2 ? 2 : 1;
  Words taken[kTaken];
  ROI_UNROLL for (int i = 0; i < kTaken; ++i) {
    taken[i] = Words(FromParts([&](int part) {
      // Volatile, or g++ would park the offsets in vector registers until their next use.
      const volatile uint32_t* const own = offsets + 4 * part + 4 / kTaken * i;
      const auto at = [&](auto type, int k) { return Read<decltype(type)>(base + own[k]); };
      if constexpr (kTaken == 4) return at(Quarter{}, 0);
      if constexpr (kTaken == 2) return Quarter{at(0ll, 0), at(0ll, 1)};
      if constexpr (kTaken == 1)
        return Quarter(Lanes<int, 4>{at(0, 0), at(0, 1), at(0, 2), at(0, 3)});
    }));
  }
  if constexpr (kTaken == 4) TransposeVectors<4, 4>(taken);
  if constexpr (kTaken == 2) {
    const Words lanes = LaneNumbers<Words>();
    const Words even = lanes / 4 * 4 + lanes % 2 * 2 + lanes % 4 / 2 * kLanes<float>;
    const Floats first = Floats(taken[0]), second = Floats(taken[1]);  // Floats have `shufps`.
    ROI_UNROLL for (int i = 0; i < 2; ++i) {
      taken[i] = Words(__builtin_shuffle(first, second, even + i));
    }
  }
  ROI_UNROLL for (int i = 0; i < kTaken; ++i) words[i] = taken[i];
  if constexpr (count > kTaken) {
    GatherWords<count - kTaken>(base + 4 * kTaken, offsets, words + kTaken);
  }
}

// The same for `count` floats of 32 or 16 bits, an even number.
template <typename T, int count>
ROI_HD void GatherFloats(const char* base, const uint32_t* offsets, Floats* values) {
  Words words[count * sizeof(T) / 4];
  GatherWords<count * sizeof(T) / 4>(base, offsets, words);
  ROI_UNROLL for (int k = 0; k < count; ++k) {
    if constexpr (std::is_same_v<T, float>) {
      values[k] = Floats(words[k]);
    } else {
      const Words bits = k % 2 ? words[k / 2] >> 16 : words[k / 2] & 0xffff;
      values[k] = std::is_same_v<T, BFloat16> ? Floats(bits << 16) : FromFloat16(ToHalves(bits));
    }
  }
}

// A vector for each channel of as many pixels as it has lanes.
template <int channels, typename T>
ROI_HD void LoadChannels(const T* pixels, Floats (&values)[channels]) {
  ROI_UNROLL for (int k = 0; k < channels; ++k) {
    values[k] = LoadVector<kLanes<float>>(pixels + k * kLanes<float>);
  }
  TransposeThin<kLanes<float>, channels>(values);
}

template <int channels, typename T>
ROI_HD void StoreChannels(Floats (&values)[channels], T* pixels) {
  TransposeThin<channels, kLanes<float>>(values);
  ROI_UNROLL for (int k = 0; k < channels; ++k) {
    StoreVector<kLanes<float>>(values[k], pixels + k * kLanes<float>);
  }
}

}  // namespace ROI_ISA
}  // namespace roi
