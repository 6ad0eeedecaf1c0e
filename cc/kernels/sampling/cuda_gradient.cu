// The gradient of the maps. Any thread may add to any pixel, so sums are kept as 64-bit integers,
// which give the same bits in any order. A cell, one head of one pixel, has a unit of its own.
//
// The first pass counts each cell's terms and bounds their size. Say a cell gets 5 terms below 4:
// their sum is below 2^3 * 2^2, so a unit of 2^(5 - 60) lets it fit 60 bits. The second pass adds
// each term as a whole number of units, and the third turns the totals back into floats.
#include <limits>

#include "cc/kernels/common/cuda/launch.h"
#include "cc/kernels/sampling/op.h"

namespace roi {
namespace {

using Word = unsigned long long;

// A sum in all but the lowest two bits. Those note infinite terms, and a NaN sets both.
constexpr Word kPlusInfinity = 1, kMinusInfinity = 2, kOneUnit = 4;
constexpr int kSumBits = 60;

template <typename Real>
struct Powers {
  using Bits = BitsOf<Real>;
  static constexpr int kFraction = std::numeric_limits<Real>::digits - 1;
  static constexpr int kBias = std::numeric_limits<Real>::max_exponent - 1;

  // An exponent whose power of two is above the value, and above all finite ones if it is not one.
  static ROI_HD int Above(Real value) {
    return int(BitCast<Bits>(std::fabs(value)) >> kFraction) - kBias + 1;
  }
  static ROI_HD Real OfTwo(int exponent) {
    return BitCast<Real>(Bits(exponent + kBias) << kFraction);
  }
};

template <typename Real>
struct Cells {
  int64_t starts[kMaxLevels + 1];
  Word *counts, *totals;
  int* bounds;  // Exponents.

  Cells(const PointArgs& args, Context& context) : starts{} {
    for (int l = 0; l < args.level_count; ++l) {
      starts[l + 1] = starts[l] + args.images * args.sizes[l].area() * args.heads.value();
    }
    counts = context.Scratch<Word>(starts[args.level_count]);
    bounds = context.Scratch<int>(starts[args.level_count]);
    totals = context.Scratch<Word>(args.MapElements());
  }

  // The exponent of a cell's unit. It is never below that of the least normal number.
  __device__ int UnitOf(int64_t cell) const {
    const int sum = bounds[cell] + Powers<float>::Above(counts[cell]);
    return Max(sum - kSumBits, 1 - Powers<Real>::kBias);
  }

  // Calls `visit(cell, weight)`.
  template <typename Visit>
  __device__ __forceinline__ void ForEachOfSum(const PointArgs& args, int64_t sum,
                                               Visit visit) const {
    const int64_t head = DivMod(sum, args.heads);
    args.ForEachPoint<Real>(sum, head, [&](int64_t image, const Point<Real>& point) {
      const Corners<Real> corners = args.CornersOf(point);
      ROI_UNROLL for (int k = 0; k < 4; ++k) {
        if (!corners.Has(k)) continue;
        const int64_t cell = args.CellOf(point.level, image, corners.Y(k), corners.X(k), head);
        visit(starts[point.level] + cell, corners.Weight(k, point.weight));
      }
    });
  }
};

template <typename Real>
__device__ bool IsFinite(Real value) {
  return std::fabs(value) < INFINITY;
}

// A thread has a run of one sum's channels.
template <typename T, typename Real>
void Bound(const PointArgs& args, const Cells<Real>& cells, Context& context) {
  constexpr int kRun = 32;
  const Divisor runs(CeilDiv(args.depth, kRun));
  ForEachItem(context, args.sum_count() * runs.value(), [=] __device__(int64_t sum) {
    const int64_t first = DivMod(sum, runs) * kRun;
    const T* const upstream = static_cast<const T*>(args.upstream) + sum * args.depth;
    Real largest = 0;
    for (int64_t c = first; c < Min(first + kRun, args.depth); ++c) {
      const Real size = std::fabs(ToReal(upstream[c]));
      if (IsFinite(size)) largest = Max(size, largest);
    }
    cells.ForEachOfSum(args, sum, [&](int64_t cell, Real weight) {
      atomicMax(&cells.bounds[cell], Powers<Real>::Above(weight * largest));
      if (first == 0) atomicAdd(&cells.counts[cell], Word{1});
    });
  });
}

// A thread has a few channels of one sum, so spaced that a warp adds to adjacent words.
template <typename T, typename Real>
void AddTerms(const PointArgs& args, const Cells<Real>& cells, Context& context) {
  constexpr int kEach = 4;
  const Divisor members(CeilDiv(args.depth, kEach));
  ForEachItem(context, args.sum_count() * members.value(), [=] __device__(int64_t sum) {
    const int64_t first = DivMod(sum, members);
    const T* const upstream = static_cast<const T*>(args.upstream) + sum * args.depth;
    Real given[kEach];
    ROI_UNROLL for (int k = 0; k < kEach; ++k) {
      given[k] = ToReal(upstream[Min(first + k * members.value(), args.depth - 1)]);
    }
    cells.ForEachOfSum(args, sum, [&](int64_t cell, Real weight) {
      const Real units_in_one = Powers<Real>::OfTwo(-cells.UnitOf(cell));
      ROI_UNROLL for (int k = 0; k < kEach; ++k) {
        const int64_t c = first + k * members.value();
        if (c >= args.depth) break;
        Word* const total = &cells.totals[cell * args.depth + c];
        const Real term = weight * given[k];
        if (!IsFinite(term)) {
          atomicOr(total, kPlusInfinity * !(term < 0) | kMinusInfinity * !(term > 0));
        } else if (term != 0) {
          atomicAdd(total, Word(std::llrint(term * units_in_one)) * kOneUnit);
        }
      }
    });
  });
}

template <typename T, typename Real = RealOf<T>>
void MapGradient(const PointArgs& args, Context& context) {
  const Cells<Real> cells(args, context);
  ForEachItem(context, args.MapElements(), [=] __device__(int64_t item) {
    cells.totals[item] = 0;
    if (item >= cells.starts[args.level_count]) return;
    cells.counts[item] = 0;
    cells.bounds[item] = -Powers<Real>::kBias;
  });
  Bound<T>(args, cells, context);
  AddTerms<T>(args, cells, context);
  const Divisor depth(args.depth);
  ForEachItem(context, args.MapElements(), [=] __device__(int64_t item) {
    const int64_t cell = item / depth;
    const int level =
        FirstWhere(args.level_count, [&](int l) { return cells.starts[l + 1] > cell; });
    const Word total = cells.totals[item];
    Real sum = Real(int64_t(total) >> 2) * Powers<Real>::OfTwo(cells.UnitOf(cell));
    if (total & kMinusInfinity) sum = -INFINITY;
    if (total & kPlusInfinity) sum = total & kMinusInfinity ? NAN : INFINITY;
    static_cast<T*>(args.map_gradients[level])[item - cells.starts[level] * args.depth] =
        FromReal<T>(sum);
  });
}

}  // namespace

void PointMapGradient(Cuda, const PointArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) { MapGradient<decltype(element)>(args, context); });
}

}  // namespace roi
