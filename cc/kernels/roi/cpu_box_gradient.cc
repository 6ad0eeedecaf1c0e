// The gradient of RoIAlign by the boxes, on the CPU.
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/roi/box_gradient.h"
#include "cc/kernels/roi/cpu_plan.h"

namespace roi {
namespace {

// The sum over channels of upstream * (next - here).
template <typename T, typename Real = RealOf<T>>
__attribute__((flatten)) Real DotWithDifference(const T* upstream, const T* here, const T* next,
                                                int64_t channels) {
  Vector<Real> sums[4] = {};
  ForEachPack<Real, 4>({channels}, [&](auto pack, int64_t c) {
    using Pack = decltype(pack);
    const auto gradient = Pack::Load(upstream + c);
    const auto from = Pack::Load(here + c), to = Pack::Load(next + c);
    ROI_UNROLL for (int u = 0; u < Pack::kUnits; ++u) {
      sums[u] = MultiplyAdd(gradient.unit[u], to.unit[u] - from.unit[u], sums[u]);
    }
  });
  return SumOfLanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

template <typename T, typename Real = RealOf<T>>
void GradientOfBox(const RoiArgs& args, int64_t box, Real* gradient) {
  const auto region = args.RegionOf<SampledAxis<Real>>(box);
  for (int k = 0; k < 4; ++k) gradient[k] = 0;
  if (region.state != BoxState::kLive || args.channels == 0) return;

  const MapView<const T> map = args.MapOf<T>(region.level, region.image);
  Compensated<Real> sums[4];
  for (int i = 0; i < args.layout.bins.height; ++i) {
    for (int j = 0; j < args.layout.bins.width; ++j) {
      const T* upstream = static_cast<const T*>(args.upstream) + args.BinOffset(box, i, j);
      const auto difference = [&](int y, int x, int y_next, int x_next) {
        return DotWithDifference(upstream, map.At(y, x), map.At(y_next, x_next), args.channels);
      };
      AddBoxGradient(region, i, j, difference, sums);
    }
  }
  const Real scale = args.layout.levels[region.level].scale;
  for (int k = 0; k < 4; ++k) gradient[k] = sums[k].total * scale;
}

}  // namespace

void RoiBoxGradient(ThisIsa, const RoiArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) {
    using T = decltype(element);
    using Real = RealOf<T>;
    const double reads = EstimateReads<SampledAxis<Real>>(args) / args.box_count;
    ParallelFor(context, args.box_count, 4 * reads * (args.channels + kLanes<float>),
                [&](int64_t begin, int64_t end) {
                  for (int64_t box = begin; box < end; ++box) {
                    GradientOfBox<T>(args, box, static_cast<Real*>(args.box_gradient) + box * 4);
                  }
                });
  });
}

}  // namespace roi
