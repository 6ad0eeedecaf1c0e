// The gradient by the points and their weights, on the CPU.
//
// The gradients of a point's position and weight follow from four dot products.
#include "cc/kernels/common/cpu/pack.h"
#include "cc/kernels/sampling/cpu_blocks.h"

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
ROI_HD void DotsChannelByChannel(const PointArgs& args, const SumBatch<Real>& batch,
                                 const uintptr_t (*pixels)[kLanes<Real>], Vector<Real> (&dots)[4]) {
  const T* const upstream = static_cast<const T*>(args.upstream);
  Vector<Real> sums[4] = {};
  for (int64_t c = 0; c < args.depth; ++c) {
    Vector<Real> given{};
    ROI_UNROLL for (int lane = 0; lane < kLanes<Real>; ++lane) {
      given[lane] = ToReal(upstream[batch.sums[lane] * args.depth + c]);
    }
    ROI_UNROLL for (int k = 0; k < 4; ++k) {
      sums[k] = MultiplyAdd(GatherChannel<T>(pixels[k], c), given, sums[k]);
    }
  }
  ROI_UNROLL for (int k = 0; k < 4; ++k) dots[k] = sums[k];
}

template <typename T, typename Real = RealOf<T>>
void Dots(const PointArgs& args, const SumBatch<Real>& batch,
          const uintptr_t (*pixels)[kLanes<Real>], Vector<Real> (&dots)[4]) {
  const int64_t depth = args.depth;
  if (HasFewChannels<T>(depth)) return DotsChannelByChannel<T>(args, batch, pixels, dots);
  Vector<Real> products[4][kLanes<Real>];
  for (int lane = 0; lane < kLanes<Real>; ++lane) {
    const T* const upstream = static_cast<const T*>(args.upstream) + batch.sums[lane] * depth;
    Vector<Real> sums[4] = {};
    ForEachPack<Real, 4>({depth}, [&](auto pack, int64_t c) {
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

// The gradient of one point of each sum, through one block of its read.
template <Interpolation mode, typename Real, typename V = Vector<Real>>
ROI_HD Point<V> GradientOf(const PointArgs& args, const GivenBatch<Real>& batch,
                           const MovingPoint<V>& point, const MapViews& views,
                           DotsOf<Real> dots_of) {
  auto corners = args.CornersOf<mode == Interpolation::kBicubic>(point);
  uintptr_t pixels[4][kLanes<Real>];
  batch.template Locate<mode>(corners, views, point.level, args.sizes[point.level].width, pixels);
  V dots[4];
  dots_of(args, batch, pixels, dots);
  return point.Gradient(corners, dots);
}

template <typename Real, typename V = Vector<Real>>
ROI_HD Point<V> BicubicGradientOf(const PointArgs& args, const GivenBatch<Real>& batch,
                                  MovingPoint<V> point, const MapViews& views,
                                  DotsOf<Real> dots_of) {
  Point<V> by{point.level, V{}, V{}, V{}};
  for (; point.block < 4; ++point.block) {
    by += GradientOf<Interpolation::kBicubic>(args, batch, point, views, dots_of);
  }
  return by;
}

template <typename Real>
void GradientsOf(const PointArgs& args, SumBlock block, const MapViews& views,
                 DotsOf<Real> dots_of) {
  GivenBatch<Real>::ForEach(args, block, [&](const GivenBatch<Real>& batch) {
    args.given.ForEachPoint([&](int k, int level) {
      const auto point = batch.At(args, k, level);
      const auto by =
          args.given.rule.is_bicubic()
              ? BicubicGradientOf(args, batch, point, views, dots_of)
              : GradientOf<Interpolation::kBilinear>(args, batch, point, views, dots_of);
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
    ForEachBlock(args, context, [&](SumBlock block, const MapViews& views) {
      GradientsOf<RealOf<T>>(args, block, views, Dots<T>);
    });
  });
}

}  // namespace roi
