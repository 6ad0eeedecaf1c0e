// Packs of channels in SIMD registers, and the loop that covers a pixel's channels with them.
#pragma once

#include "cc/kernels/common/cpu/non_temporal.h"
#include "cc/kernels/common/cpu/vector.h"
#include "cc/kernels/common/pack.h"

namespace roi {
inline namespace ROI_ISA {

// Several whole vectors, or the start of one.
template <typename R, int channels>
struct VectorTraits {
  using Real = R;
  using Unit = Vector<R>;
  using IndexUnit = IndexVector<R>;
  using Int32s = Lanes<int32_t, kLanes<R>>;
  static constexpr int kChannels = channels;
  static constexpr int kStep = channels < kLanes<R> ? channels : kLanes<R>;
  static constexpr int kUnits = channels / kStep;

  template <typename T>
  static ROI_HD Unit LoadUnit(const T* from, int u) {
    constexpr int kRead = kStep == 3 ? 4 : kStep;  // See Channels::is_rgb.
    return LoadVector<kRead>(from + u * kStep);
  }
  template <typename T>
  static ROI_HD void Load(const T* from, Unit* units) {
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) units[u] = LoadUnit(from, u);
  }
  static ROI_HD void Load(const int32_t* from, IndexUnit* units) {
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) {
      const Int32s narrow = ReadBytes<Int32s, kStep * 4>(from + u * kStep);
      units[u] = __builtin_convertvector(narrow, IndexUnit);
    }
  }

  template <typename T, typename U>
  static ROI_HD void Store(const U* units, T* to, bool non_temporal) {
    const auto stored = [&](int u) {
      if constexpr (std::is_same_v<T, int32_t>) {
        return __builtin_convertvector(units[u], Int32s);
      } else {
        return Stored<T>(units[u]);
      }
    };
    if (kStep == kLanes<R> && non_temporal) {
      ROI_UNROLL for (int u = 0; u < kUnits; ++u) StoreNonTemporal(stored(u), to + u * kStep);
      return;
    }
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) {
      const auto unit = stored(u);
      memcpy(to + u * kStep, &unit, kStep * sizeof(T));
    }
  }

  static ROI_HD Unit MultiplyAdd(Unit a, Unit b, Unit c) { return roi::MultiplyAdd(a, b, c); }
};

// `sum.AddScaled(weight, Pack::Load(from))`, a vector at a time. Half precision must be widened in
// registers, and a whole pack of it beside the sums would push some of those out to memory.
template <typename Traits, typename T>
ROI_HD void AddScaledFrom(Pack<Traits>& sum, typename Traits::Real weight, const T* from) {
  ROI_UNROLL for (int u = 0; u < Traits::kUnits; ++u) {
    sum.unit[u] =
        MultiplyAdd(Splat<typename Traits::Unit>(weight), Traits::LoadUnit(from, u), sum.unit[u]);
  }
}

// The channels of one pixel, `stride` elements apart.
struct Channels {
  int64_t count, stride = 1;
  bool is_rgb = false;  // Three bytes, and a fourth may be read: the pixel is then one load.
};

template <typename Real, int width, int step, bool overlaps, typename Body>
ROI_HD void ForEachPackFrom(int64_t channel, Channels channels, Body& body) {
  constexpr int kNext = width / step > 0 ? width / step : 1;
  constexpr int kLeastLeft = overlaps && width > 1 ? kNext + 1 : width;
  if (width == 1 || (channels.stride == 1 && channels.count >= width)) {
    for (; channels.count - channel >= kLeastLeft; channel += width) {
      body(Pack<VectorTraits<Real, width>>{},
           overlaps ? Min(channel, channels.count - width) : channel);
    }
  }
  if constexpr (width > 1) {
    if (channel < channels.count)
      ForEachPackFrom<Real, kNext, step, overlaps>(channel, channels, body);
  }
}

// Whether a loop may visit a channel twice. That saves passes where the channels are no round
// number.
enum class Visits { kOnce, kAtLeastOnce };

// Covers the channels of type T with `body(zeros, first_channel)`, where `zeros` is a pack of
// `vectors` vectors while those fit, and then one that is `step` times narrower, down to a single
// channel. Scattered channels go singly.
//
// Each width is another copy of `body` to compile. So a loop that seldom runs takes a larger step,
// doubles get half as many widths, and x86's baseline gets two.
template <typename T, int vectors, Visits visits = Visits::kOnce, int step = 2, typename Body>
ROI_HD void ForEachPack(Channels channels, Body body) {
  using Real = RealOf<T>;
  constexpr bool kOverlaps = visits == Visits::kAtLeastOnce;
  if constexpr (std::is_same_v<T, uint8_t>) {
    if (channels.is_rgb) return body(Pack<VectorTraits<float, 3>>{}, 0);
    ForEachPackFrom<float, 4, 4, kOverlaps>(0, channels, body);
  } else if constexpr (kIsFallbackIsa) {
    ForEachPackFrom<Real, kLanes<Real>, kLanes<Real>, kOverlaps>(0, channels, body);
  } else if constexpr (sizeof(Real) == 8) {
    ForEachPackFrom<Real, 2 * kLanes<Real>, (step > 4 ? step : 4), kOverlaps>(0, channels, body);
  } else {
    ForEachPackFrom<Real, vectors * kLanes<Real>, step, kOverlaps>(0, channels, body);
  }
}

// Rounds sums to the type of the features.
template <typename T>
void Narrow(const RealOf<T>* from, int64_t count, T* to) {
  ForEachPack<RealOf<T>, 4, Visits::kOnce, 4>(
      {count}, [&](auto pack, int64_t i) { decltype(pack)::Load(from + i).Store(to + i); });
}

}  // namespace ROI_ISA
}  // namespace roi
