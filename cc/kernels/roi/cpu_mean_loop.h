// The inner loop of RoIAlign on the CPU. It serves every mean over a bin, and the gradient of one.
#pragma once

#include "cc/kernels/common/cpu/pack.h"
#include "cc/kernels/common/long_sum.h"
#include "cc/kernels/roi/cpu_taps.h"

namespace roi {
inline namespace ROI_ISA {

// The weighted sums that make one box's means. They do not depend on how the bins were laid out, so
// samples and cells share one copy of the loops.
template <typename Real>
struct MeanTables {
  Channels channels;  // In the map.
  Taps<Real> rows, columns;

  bool HasLongSums() const { return rows.MostTerms() * columns.MostTerms() > kLongestPlainSum; }

  // The inner loop of a mean and of its gradient. It calls `finish(sum, to, channel)` with each
  // pack of each sum, which has stayed in registers across all its taps. The channels of `source`
  // are `source_stride` apart.
  template <bool is_long, Visits visits, typename T, typename Finish>
  ROI_HD void ForEachSum(const T* source, int64_t source_stride, Finish finish) const {
    const Channels packs = channels;
    for (const auto& row : rows.sums()) {
      const auto row_terms = rows.TermsOf(row);
      for (const auto& column : columns.sums()) {
        const auto column_terms = columns.TermsOf(column);
        const int64_t to = row.to + column.to;
        if constexpr (!is_long && std::is_same_v<T, float> && !kIsFallbackIsa) {
          if (packs.stride == 1 && 16 < packs.count && packs.count < 24) {
            SumInOnePass<visits>(source, row_terms, column_terms, to, finish);
            continue;
          }
        }
        ForEachPack<T, is_long ? 2 : 8, visits, is_long ? 8 : 2>(packs, [&](auto pack, int64_t c) {
          using Pack = decltype(pack);
          std::conditional_t<is_long, LongSum<Pack>, Pack> sum{};
          if constexpr (!is_long && std::is_same_v<T, uint8_t>) {
            // One sample: for so few channels, the loops below would cost more than the sum.
            if (row_terms.size() == 2 && column_terms.size() == 2) {
              ROI_UNROLL for (int k = 0; k < 4; ++k) {
                const auto &y = row_terms.first[k / 2], &x = column_terms.first[k % 2];
                sum.AddScaled(y.weight * x.weight, Pack::Load(source + y.from + x.from + c));
              }
              return finish(sum, to, c);
            }
          }
          for (const auto& y : row_terms) {
            const T* line = source + y.from + c * source_stride;
            for (const auto& x : column_terms) {
              if constexpr (is_long) {
                sum.AddScaled(y.weight * x.weight, Pack::Load(line + x.from));
              } else {
                AddScaledFrom(sum, y.weight * x.weight, line + x.from);
              }
            }
          }
          if constexpr (is_long) {
            finish(sum.Total(), to, c);
          } else {
            finish(sum, to, c);
          }
        });
      }
    }
  }

 private:
  using Terms = typename Taps<Real>::Terms;

  // R-FCN has 21 channels, for PASCAL VOC's classes. Packs of 16, 4 and 1 would each take a pass
  // over the taps, which costs more than their arithmetic. Here the last 8 go along with the first
  // 16, and overlap them.
  template <Visits visits, typename Finish>
  ROI_HD void SumInOnePass(const float* source, Terms row_terms, Terms column_terms, int64_t to,
                           Finish& finish) const {
    using Head = Pack<VectorTraits<float, 16>>;
    using Tail = Pack<VectorTraits<float, 8>>;
    Head head{};
    Tail tail{};
    const int tail_start = channels.count - 8;
    for (const auto& y : row_terms) {
      for (const auto& x : column_terms) {
        const float* const pixel = source + y.from + x.from;
        head.AddScaled(y.weight * x.weight, Head::Load(pixel));
        tail.AddScaled(y.weight * x.weight, Tail::Load(pixel + tail_start));
      }
    }
    if constexpr (visits == Visits::kOnce) {  // The shared channels must not be added twice.
      ROI_UNROLL for (int u = 0; u < Tail::kUnits; ++u) {
        const auto lanes = LaneNumbers<IndexVector<float>>() + (tail_start + u * kLanes<float>);
        tail.unit[u] = lanes < 16 ? Floats{} : tail.unit[u];
      }
    }
    finish(head, to, 0);
    finish(tail, to, tail_start);
  }
};

}  // namespace ROI_ISA
}  // namespace roi
