// The CUDA kernels that only read the maps: the sums, and the gradient by the points.
#include "cc/kernels/common/cuda/block.h"
#include "cc/kernels/common/cuda/pack.h"
#include "cc/kernels/common/long_sum.h"
#include "cc/kernels/sampling/op.h"

namespace roi {
namespace {

// Loads all four corners before any is used, so that the loads overlap.
template <typename T, typename Pack, typename Real>
__device__ __forceinline__ void LoadCorners(const PointArgs& args, int level, int64_t image,
                                            int64_t head, int64_t channel,
                                            const Corners<Real>& corners, Pack (&values)[4]) {
  const T* const map = static_cast<const T*>(args.maps[level]) + channel;
  ROI_UNROLL for (int k = 0; k < 4; ++k) {
    values[k] = {};
    if (!corners.Has(k)) continue;
    values[k] =
        Pack::Load(map + args.CellOf(level, image, corners.Y(k), corners.X(k), head) * args.depth);
  }
}

// A thread has one pack of one sum.
template <typename T, typename Pack, typename Real = RealOf<T>>
void Sum(const PointArgs& args, Context& context) {
  const Divisor packs(args.depth / Pack::kChannels);
  ForEachItem(context, args.sum_count() * packs.value(), [=] __device__(int64_t item) {
    int64_t row = item;
    const int64_t channel = DivMod(row, packs) * Pack::kChannels, head = DivMod(row, args.heads);
    LongSum<Pack> sum;
    args.ForEachPoint<Real>(row, head, [&](int64_t image, const Point<Real>& point) {
      const Corners<Real> corners = args.CornersOf(point);
      Pack values[4], read = Pack::Fill(point.fill_value());
      LoadCorners<T>(args, point.level, image, head, channel, corners, values);
      ROI_UNROLL for (int k = 0; k < 4; ++k) {
        read.AddScaled(corners.Weight(k, point.weight), values[k]);
      }
      sum.AddScaled(1, read);
    });
    sum.Total().Store(static_cast<ResultOf<T>*>(args.sums) + item * Pack::kChannels);
  });
}

// A team of threads shares the channels of one point.
template <typename T, typename Pack, typename Real = RealOf<T>>
void PointGradientOf(const PointArgs& args, Context& context) {
  int members = 1;
  while (members < 32 && members * 2 * Pack::kChannels < args.depth) members *= 2;
  const int64_t count = args.sum_count() * args.given.count, teams = kThreads / members;
  const Divisor points(args.given.count);
  ForEachTask(context, CeilDiv(count, teams), [=] __device__(int64_t task) {
    const int member = threadIdx.x & (members - 1);
    const int64_t item = task * teams + threadIdx.x / members;
    int64_t row = Min(item, count - 1);
    const int k = DivMod(row, points);
    const T* const upstream = static_cast<const T*>(args.upstream) + row * args.depth;
    const int64_t head = DivMod(row, args.heads);
    const int level =
        FirstWhere(args.level_count, [&](int l) { return args.given.levels[l].end > k; });
    const auto sum = args.given.Of<Real>(row, head, args.heads.value());
    auto point = args.given.At(sum, k, level, args.sizes[level]);
    Point<Real> by{};
    ROI_ROLLED for (; point.block < args.given.rule.blocks(); ++point.block) {
      if (point.block > 0) __syncthreads();  // The sums use the same shared memory again.
      const Corners<Real> corners = args.CornersOf(point);

      Real dots[4] = {};
      const int step = members * Pack::kChannels;
      ROI_ROLLED for (int64_t c = member * Pack::kChannels; c < args.depth; c += step) {
        const Pack given = Pack::Load(upstream + c);
        Pack values[4];
        LoadCorners<T>(args, level, sum.image, head, c, corners, values);
        ROI_UNROLL for (int corner = 0; corner < 4; ++corner) {
          ROI_UNROLL for (int u = 0; u < Pack::kUnits; ++u) {
            dots[corner] = std::fma(values[corner].unit[u], given.unit[u], dots[corner]);
          }
        }
      }
      SumOverTeams(dots, members, 1);
      by += point.Gradient(corners, dots);
    }
    if (member > 0 || item >= count) return;
    args.WriteGradient(sum.first_point + k, by.y, by.x, by.weight);
  });
}

// A thread has one element.
template <typename Real, typename Bits>
void Copy(const PointArgs& args, Bits nan, Context& context) {
  const Divisor depth(args.depth);
  ForEachItem(context, args.rows * args.depth, [=] __device__(int64_t item) {
    int64_t row = item;
    const int64_t channel = DivMod(row, depth);
    const auto sum = args.given.Of<Real>(row, 0, 1);
    const Point<Real> point = args.given.At(sum, 0, 0, args.sizes[0]);
    const auto corners = args.CornersOf</*may_be_bicubic=*/false>(point);
    Bits value = point.fill_value() == 0 ? 0 : nan;
    if (corners.Has(0)) {
      const int64_t cell = args.CellOf(0, sum.image, corners.Y(0), corners.X(0), 0);
      value = static_cast<const Bits*>(args.maps[0])[cell * args.depth + channel];
    }
    static_cast<Bits*>(args.sums)[item] = value;
  });
}

template <typename Real>
void PlaceRotated(const PlacementArgs& args, Context& context) {
  ForEachItem(context, args.box_count, [=] __device__(int64_t box) { args.Place<Real>(box); });
}

template <typename Body>
void WithTypes(const PointArgs& args, Body body) {
  bool aligned = AreAligned({args.sums, args.upstream});
  for (int l = 0; l < args.level_count; ++l) aligned &= AreAligned({args.maps[l]});
  WithFeatureType(args.type, [&](auto element) {
    WithPack<decltype(element)>(args.depth, aligned, [&](auto pack) { body(element, pack); });
  });
}

}  // namespace

void PlaceRotatedBoxes(Cuda, const PlacementArgs& args, Context& context) {
  WithBoxType(args.type, [&](auto real) { PlaceRotated<decltype(real)>(args, context); });
}

void SumAtPoints(Cuda, const PointArgs& args, Context& context) {
  if (args.type == DType::kUInt8) return Sum<uint8_t, Pack<ThreadTraits<float, 1>>>(args, context);
  WithTypes(args, [&](auto element, auto pack) {
    Sum<decltype(element), decltype(pack)>(args, context);
  });
}

void CopyNearest(Cuda, const PointArgs& args, Context& context) {
  WithNearestTypes(args.type,
                   [&](auto real, auto nan) { Copy<decltype(real)>(args, nan, context); });
}

void PointGradient(Cuda, const PointArgs& args, Context& context) {
  WithTypes(args, [&](auto element, auto pack) {
    PointGradientOf<decltype(element), decltype(pack)>(args, context);
  });
}

}  // namespace roi
