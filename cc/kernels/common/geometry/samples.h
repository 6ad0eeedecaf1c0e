// RoIAlign's geometry along one axis: where the samples lie, and which pixels they weigh.
#pragma once

#include "cc/kernels/common/math.h"

namespace roi {

// A point between two pixels, `fraction` of the way from `lo` to `hi`.
template <typename Real>
struct Sample {
  int lo, hi;
  Real fraction;

  // This sample's weight on the pixel `first + step`.
  ROI_HD Real WeightOf(int first, int step = 0) const {
    return lo - first == step ? 1 - fraction : hi - first == step ? fraction : 0;
  }
};

// One bin's samples. They run backwards if the box is inverted.
template <typename R>
struct SampledBin {
  using Real = R;

  Real start, length;
  int samples, map_size;
  Range inside;  // The samples within [-1, map_size]. The others are 0 and still count.

  ROI_HD Real Position(int k) const { return start + ((k + Real(0.5)) * length) / samples; }

  ROI_HD Sample<Real> SampleAt(Real position) const {
    const Real clamped = Max(position, Real(0));
    const int lo = static_cast<int>(clamped);
    if (lo >= map_size - 1) return {map_size - 1, map_size - 1, 0};
    return {lo, lo + 1, clamped - lo};
  }

  ROI_HD Sample<Real> operator[](int k) const { return SampleAt(Position(k)); }

  // Finds `inside` by binary search, so that a huge box costs no more than its part on the map.
  ROI_HD Range FindInside() const {
    if (map_size == 0) return {0, 0};
    const Real lo = -1, hi = map_size, end = start + length;
    if (Min(start, end) >= 0 && Max(start, end) <= hi - 1) return {0, samples};
    const bool rises = length >= 0;
    return {
        FirstWhere(samples, [&](int k) { return rises ? Position(k) >= lo : Position(k) <= hi; }),
        FirstWhere(samples, [&](int k) { return rises ? Position(k) > hi : Position(k) < lo; })};
  }

  // Calls `tap(pixel, weight)` for the mean of the samples, with rising pixels. Samples that share
  // a pixel share a tap, so each pixel is read once however many samples there are.
  template <typename Tap>
  ROI_HD void ForEachTap(Tap tap) const {
    if (inside.empty()) return;
    const Real mean_weight = Real(1) / samples;
    int pixel = 0;
    Real weight = 0, next_weight = 0;
    for (int i = 0; i <= inside.size(); ++i) {
      const bool done = i == inside.size();
      const int k = length >= 0 ? inside.begin + i : inside.end - 1 - i;
      const Sample<Real> sample = done ? Sample<Real>{INT32_MAX, 0, 0} : (*this)[k];
      for (; pixel < sample.lo && weight + next_weight > 0; ++pixel) {
        if (weight > 0) tap(pixel, weight * mean_weight);
        weight = next_weight;
        next_weight = 0;
      }
      pixel = sample.lo;
      weight += 1 - sample.fraction;
      next_weight += sample.fraction;
    }
  }

  // The weights of those taps on `count` pixels from `first` on.
  template <int count>
  ROI_HD void WeighPixels(int first, Real (&weights)[count]) const {
    Range near = inside;
    if (near.size() > 2 * count) {  // A search, so that a long bin costs no more than a short one.
      const auto side = [&](int i) {
        const Sample<Real> sample = (*this)[inside.begin + i];
        const int after = (sample.lo - first >= count) - (sample.hi < first);
        return length >= 0 ? after : -after;
      };
      near = {inside.begin + FirstWhere(inside.size(), [&](int i) { return side(i) >= 0; }),
              inside.begin + FirstWhere(inside.size(), [&](int i) { return side(i) > 0; })};
    }
    Real sums[count] = {};
    for (int k = near.begin; k < near.end; ++k) {
      const Sample<Real> sample = (*this)[k];
      ROI_UNROLL for (int step = 0; step < count; ++step) sums[step] +=
          sample.WeightOf(first, step);
    }
    const Real mean_weight = Real(1) / Max(samples, 1);
    ROI_UNROLL for (int step = 0; step < count; ++step) weights[step] = sums[step] * mean_weight;
  }
};

struct Sampling {
  int ratio;  // Samples in a bin, or 0 for about one a pixel.
  bool aligned;
  double least_length;  // The least length of a box, unless `aligned` is set.
};

template <typename R>
struct SampledAxis {
  using Real = R;
  using Bin = SampledBin<Real>;
  using Rule = Sampling;

  Real start, bin_length;
  int bins, samples, map_size;
  bool stretched;  // Whether the box got the least length, and so ignores its far edge.

  static ROI_HD SampledAxis Of(Real lo, Real hi, Real scale, int bins, int map_size,
                               const Sampling& rule) {
    const Real shift = rule.aligned ? 0.5 : 0;
    const Real start = FlushedProduct(lo, scale) - shift;
    const Real length = (FlushedProduct(hi, scale) - shift) - start;
    const bool stretched = !rule.aligned && length < Real(rule.least_length);
    const Real bin_length = Flushed((stretched ? Real(rule.least_length) : length) / bins);
    const int samples = rule.ratio > 0 ? rule.ratio : Max(int(std::ceil(bin_length)), 0);
    return {start, bin_length, bins, samples, map_size, stretched};
  }

  ROI_HD Bin operator[](int p) const {
    Bin bin{start + p * bin_length, bin_length, samples, map_size, {}};
    bin.inside = bin.FindInside();
    return bin;
  }

  ROI_HD bool rises() const { return bin_length >= 0; }

  // A range that holds all pixels that bin `p` reads. Both ends are monotonic in `p`.
  ROI_HD Range Reach(int p) const {
    if (samples == 0 || map_size == 0) return {0, 0};
    const Bin bin{start + p * bin_length, bin_length, samples, map_size, {}};
    const Sample<Real> first = bin[0], last = bin[samples - 1];
    return {Min(first.lo, last.lo), Max(first.hi, last.hi) + 1};
  }

  // Calls `slope(pixel, by_lo, by_hi)` for each sample of bin `p` that moves with the box. The
  // bin's mean changes by (map[pixel + 1] - map[pixel]) * by_lo as the near edge moves one pixel.
  template <typename Slope>
  ROI_HD void ForEachSlope(int p, Slope slope) const {
    const Bin bin = (*this)[p];
    for (int k = bin.inside.begin; k < bin.inside.end; ++k) {
      const Real position = bin.Position(k);
      const Sample<Real> sample = bin.SampleAt(position);
      if (position < 0 || sample.lo == sample.hi) continue;
      const Real along = stretched ? 0 : (p + (k + Real(0.5)) / samples) / bins;
      slope(sample.lo, (1 - along) / samples, along / samples);
    }
  }
};

}  // namespace roi
