// The gradient of RoIAlign by the boxes, in CUDA.
//
// A block has one box. A few threads share the channels of each bin, and all add up at the end.
#include "cc/kernels/common/cuda/block.h"
#include "cc/kernels/roi/box_gradient.h"
#include "cc/kernels/roi/cuda_dispatch.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(roi_box_gradient);

constexpr int kThreadsPerBin = 8;

template <typename T, typename Pack, typename Real = RealOf<T>>
__device__ void GradientOfBox(const RoiArgs& args, int64_t box) {
  const auto region = args.RegionOf<SampledAxis<Real>>(box);
  const bool live = region.state == BoxState::kLive && args.channels > 0;
  const Size bins = args.layout.bins;
  const int lane = threadIdx.x % kThreadsPerBin;
  Compensated<Real> own[4];
  for (int bin = threadIdx.x / kThreadsPerBin; live && bin < bins.area();
       bin += kThreads / kThreadsPerBin) {
    const int i = bin / bins.width, j = bin % bins.width;
    const MapView<const T> map = args.MapOf<T>(region.level, region.image);
    const T* upstream = static_cast<const T*>(args.upstream) + args.BinOffset(box, i, j);
    const auto difference = [&](int y, int x, int y_next, int x_next) {
      Real sum = 0;
      ROI_ROLLED for (int64_t c = lane * Pack::kChannels; c < args.channels;
                      c += kThreadsPerBin * Pack::kChannels) {
        const Pack gradient = Pack::Load(upstream + c);
        const Pack from = Pack::Load(map.At(y, x) + c), to = Pack::Load(map.At(y_next, x_next) + c);
        ROI_UNROLL for (int u = 0; u < Pack::kUnits; ++u) {
          sum = std::fma(gradient.unit[u], to.unit[u] - from.unit[u], sum);
        }
      }
      return sum;
    };
    AddBoxGradient(region, i, j, difference, own);
  }
  Real sums[4] = {own[0].total, own[1].total, own[2].total, own[3].total};
  SumOverTeams(sums, kThreads, 1);
  if (threadIdx.x > 0) return;
  const Real scale = live ? args.layout.levels[region.level].scale : 0;
  Real* gradient = static_cast<Real*>(args.box_gradient) + box * 4;
  ROI_UNROLL for (int k = 0; k < 4; ++k) gradient[k] = sums[k] * scale;
}

template <typename T, typename Pack>
void BoxGradient(const RoiArgs& args, Context& context) {
  ForEachTask<roi_box_gradient, sizeof(T) == 8 ? 1 : 2>(
      context, args.box_count, [=] __device__(int64_t box) { GradientOfBox<T, Pack>(args, box); });
}

}  // namespace

void RoiBoxGradient(Cuda, const RoiArgs& args, Context& context) {
  WithRoiPack(args, [&](auto element, auto, auto pack) {
    BoxGradient<decltype(element), decltype(pack)>(args, context);
  });
}

}  // namespace roi
