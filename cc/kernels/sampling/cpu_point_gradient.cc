// The gradient by the points and their weights, on the CPU.
//
// The gradients of a point's position and weight follow from four dot products.
#include "cc/kernels/common/cpu/pack.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/sampling/cpu_taps.h"

namespace roi {
namespace {

// `a` and `b` each hold parts of `distance` sums, in turn. The result holds parts of twice as many.
template <typename V>
ROI_HD V JoinSums(V a, V b, int distance) {
  const auto lanes = LaneNumbers<decltype(a < a)>();
  const auto own = (lanes & distance) == 0 ? lanes : lanes + kLanes<LaneOf<V>>;
  return __builtin_shuffle(a, b, own) + __builtin_shuffle(a, b, own ^ distance);
}

// Lane k of the result is the sum of the lanes of `vectors[k]`.
template <int count, typename V>
ROI_HD V SumsOfLanes(const V* vectors) {
  if constexpr (count == 1) {
    return vectors[0];
  } else {
    constexpr int kHalf = count / 2;
    return JoinSums(SumsOfLanes<kHalf>(vectors), SumsOfLanes<kHalf>(vectors + kHalf), kHalf);
  }
}

template <typename T, typename Real = RealOf<T>>
void Dots(const PointArgs& args, const SumBatch<Real>& batch,
          const uintptr_t (*pixels)[kLanes<Real>], Vector<Real> (&dots)[4]) {
  const int64_t depth = args.depth;
  Vector<Real> products[4][kLanes<Real>];
  for (int lane = 0; lane < kLanes<Real>; ++lane) {
    const T* const upstream = static_cast<const T*>(args.upstream) + batch.sums[lane] * depth;
    Vector<Real> sums[4] = {};
    ForEachPack<Real, 1>({depth}, [&](auto pack, int64_t c) {
      using Pack = decltype(pack);
      const Pack given = Pack::Load(upstream + c);
      ROI_UNROLL for (int k = 0; k < 4; ++k) {
        const Pack values = Pack::Load(reinterpret_cast<const T*>(pixels[k][lane]) + c);
        ROI_UNROLL for (int u = 0; u < Pack::kUnits; ++u) {
          sums[k] = MultiplyAdd(values.unit[u], given.unit[u], sums[k]);
        }
      }
    });
    ROI_UNROLL for (int k = 0; k < 4; ++k) products[k][lane] = sums[k];
  }
  for (int k = 0; k < 4; ++k) dots[k] = SumsOfLanes<kLanes<Real>>(products[k]);
}

template <typename Real>
using DotsOf = void (*)(const PointArgs&, const SumBatch<Real>&, const uintptr_t (*)[kLanes<Real>],
                        Vector<Real> (&)[4]);

template <typename Real>
void GradientsOf(const PointArgs& args, SumBlock block, const MapViews& views,
                 DotsOf<Real> dots_of) {
  GivenBatch<Real>::ForEach(args, block, [&](const GivenBatch<Real>& batch) {
    args.given.ForEachPoint([&](int k, int level) {
      auto point = batch.At(args, k, level);
      const auto gradient_of =
          [&](const Corners<Vector<Real>>& corners) __attribute__((always_inline)) {
            uintptr_t pixels[4][kLanes<Real>];
            batch.Locate(corners, views, level, args.sizes[level].width, pixels);
            Vector<Real> dots[4];
            dots_of(args, batch, pixels, dots);
            return point.Gradient(corners, dots);
          };
      Point<Vector<Real>> by{};
      if (args.given.rule.is_bicubic()) {
        for (; point.block < 4; ++point.block) by += gradient_of(args.CornersOf(point));
      } else {
        by = gradient_of(args.CornersOf</*may_be_bicubic=*/false>(point));
      }
      for (int lane = 0; lane < batch.size; ++lane) {
        args.WriteGradient(batch.first_points[lane] + k, by.y[lane], by.x[lane], by.weight[lane]);
      }
    });
  });
}

}  // namespace

void PointGradient(ThisIsa, const PointArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) {
    using T = decltype(element);
    const AlignedVector<T> zeros(args.depth);
    const MapViews views = MapViews::Of(args, zeros.data());
    const WorkList work(args);
    ParallelFor(context, work.count(), work.item_cost(), [&](int64_t begin, int64_t end) {
      GradientsOf<RealOf<T>>(args, work.Items(begin, end), views, Dots<T>);
    });
  });
}

}  // namespace roi
