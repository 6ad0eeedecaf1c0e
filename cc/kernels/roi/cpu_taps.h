// The tables of pixels and weights that the CPU's loop over a mean reads.
//
// A mean is separable: along each axis, a bin is a weighted sum of pixels, and the gradient of a
// pixel is a weighted sum of bins. A Taps holds those sums for one axis of one box, worked out once
// for all channels and for all of the other axis. Offsets count elements.
#pragma once

#include <utility>
#include <vector>

#include "cc/kernels/common/cpu/isa.h"
#include "cc/kernels/common/geometry/region.h"

namespace roi {
inline namespace ROI_ISA {

// How an axis lies in memory.
struct AxisStrides {
  int64_t pixel, group, bin;
  int groups;

  int64_t GroupOffset(int p, int bins) const { return groups == 1 ? 0 : p * groups / bins * group; }
};

template <typename Real>
class Taps {
 public:
  struct Tap {
    int64_t from;
    Real weight;
  };
  struct Sum {
    int64_t to;
    size_t first, last;
  };
  struct Terms {
    const Tap *first, *last;
    size_t size() const { return last - first; }
    const Tap* begin() const { return first; }
    const Tap* end() const { return last; }
  };

  const std::vector<Sum>& sums() const { return sums_; }
  Terms TermsOf(const Sum& sum) const {
    return {taps_.data() + sum.first, taps_.data() + sum.last};
  }

  size_t MostTerms() const {
    size_t most = 0;
    for (const Sum& sum : sums_) most = Max(sum.last - sum.first, most);
    return most;
  }

  // A sum of pixels for each of `bins`.
  template <typename Axis>
  void OfBins(const Axis& axis, Range bins, const AxisStrides& strides) {
    Clear();
    for (int p = bins.begin; p < bins.end; ++p) {
      const int64_t group = strides.GroupOffset(p, axis.bins);
      StartSum(p * strides.bin);
      axis[p].ForEachTap(
          [&](int pixel, Real weight) { Add(pixel * strides.pixel + group, weight); });
    }
  }

  // A sum of bins for each group of each pixel in `window` that the box reads. Offsets in the map
  // count from the start of the window.
  template <typename Axis>
  void OfPixels(const Axis& axis, Range window, const AxisStrides& strides) {
    Clear();
    const Range reach = ReachOf(axis), pixels = reach & window;
    if (pixels.empty()) return;
    const Range bins =
        pixels.size() == reach.size() ? Range{0, axis.bins} : BinsReaching(axis, pixels);

    // Chains the reads of each pixel. Going backwards leaves their bins in rising order.
    reads_.clear();
    first_reads_.assign(pixels.size(), -1);
    for (int p = bins.end - 1; p >= bins.begin; --p) {
      const int64_t group = strides.GroupOffset(p, axis.bins);
      axis[p].ForEachTap([&](int pixel, Real weight) {
        if (!pixels.Contains(pixel)) return;
        Read& read = reads_.emplace_back();
        read.next = std::exchange(first_reads_[pixel - pixels.begin], reads_.size() - 1);
        read.to = (pixel - window.begin) * strides.pixel + group;
        read.bin = p;
        read.weight = weight;
      });
    }
    for (int64_t at : first_reads_) {
      for (; at >= 0; at = reads_[at].next) {
        const Read& read = reads_[at];
        if (sums_.empty() || sums_.back().to != read.to) StartSum(read.to);
        Add(read.bin * strides.bin, read.weight);
      }
    }
  }

 private:
  struct Read {
    int64_t next, to;
    int bin;
    Real weight;
  };

  void Clear() {
    sums_.clear();
    taps_.clear();
  }

  // Field by field: a struct built on the stack and copied as a whole would stall.
  void StartSum(int64_t to) {
    Sum& sum = sums_.emplace_back();
    sum.to = to;
    sum.first = sum.last = taps_.size();
  }
  void Add(int64_t from, Real weight) {
    Tap& tap = taps_.emplace_back();
    tap.from = from;
    tap.weight = weight;
    ++sums_.back().last;
  }

  std::vector<Sum> sums_;
  std::vector<Tap> taps_;
  std::vector<Read> reads_;
  std::vector<int64_t> first_reads_;
};

}  // namespace ROI_ISA
}  // namespace roi
