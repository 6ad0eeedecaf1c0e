// The register type over which the loops on channels are written, for CPU and GPU alike.
#pragma once

#include "cc/kernels/common/math.h"

namespace roi {

// A run of channels held in registers. It is made of units, which are vectors on the CPU and
// scalars on the GPU, so loops written on packs serve both. `Traits` says how units are loaded,
// stored and multiplied: see cpu/pack.h and cuda/pack.h.
template <typename Traits>
struct Pack {
  using Real = typename Traits::Real;
  using Unit = typename Traits::Unit;
  using IndexUnit = typename Traits::IndexUnit;
  static constexpr int kUnits = Traits::kUnits;
  static constexpr int kChannels = Traits::kChannels;

  // An int32 for each channel.
  struct Indices {
    IndexUnit unit[kUnits];

    static ROI_HD Indices Fill(int index) {
      Indices indices;
      ROI_UNROLL for (int u = 0; u < kUnits; ++u) indices.unit[u] = Splat<IndexUnit>(index);
      return indices;
    }
    static ROI_HD Indices Load(const int32_t* from) {
      Indices indices;
      Traits::Load(from, indices.unit);
      return indices;
    }
    ROI_HD void Store(int32_t* to, bool non_temporal = false) const {
      Traits::Store(unit, to, non_temporal);
    }
  };

  Unit unit[kUnits];

  static ROI_HD Pack Fill(Real value) {
    Pack pack;
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) pack.unit[u] = Splat<Unit>(value);
    return pack;
  }

  template <typename T>
  static ROI_HD Pack Load(const T* from) {
    Pack pack;
    Traits::Load(from, pack.unit);
    return pack;
  }

  // With `non_temporal`, a CPU writes past its caches: see ShouldBypassCache.
  template <typename T>
  ROI_HD void Store(T* to, bool non_temporal = false) const {
    Traits::Store(unit, to, non_temporal);
  }

  // Adds `weight * other`, with a fused multiply-add where the machine has one. The last bit thus
  // differs between machines, so no comparison may depend on the result.
  ROI_HD void AddScaled(Real weight, const Pack& other) {
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) {
      unit[u] = Traits::MultiplyAdd(Splat<Unit>(weight), other.unit[u], unit[u]);
    }
  }

  // The product and the sum are not fused, so they round alike on every machine.
  ROI_HD Pack operator*(Real weight) const {
    Pack product;
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) product.unit[u] = unit[u] * weight;
    return product;
  }
  ROI_HD Pack operator+(const Pack& other) const {
    Pack sum;
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) sum.unit[u] = unit[u] + other.unit[u];
    return sum;
  }

  // A running maximum. Ties stay with the earlier value, and NaN never wins.
  ROI_HD void KeepGreater(const Pack& other) {
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) unit[u] = Max(Flushed(other.unit[u]), unit[u]);
  }
  ROI_HD void KeepGreater(const Pack& other, int index, Indices& winners) {
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) {
      winners.unit[u] =
          Flushed(other.unit[u]) > unit[u] ? Splat<IndexUnit>(index) : winners.unit[u];
    }
    KeepGreater(other);
  }

  // This pack in the channels that `index` won, and zero in the others.
  ROI_HD Pack WonBy(int index, const Indices& winners) const {
    Pack won;
    ROI_UNROLL for (int u = 0; u < kUnits; ++u) {
      won.unit[u] = winners.unit[u] == Splat<IndexUnit>(index) ? unit[u] : Unit{};
    }
    return won;
  }
};

}  // namespace roi
