// The gradient by the points and their weights, in CUDA. It follows from four dot products for each
// read: those of the sum's upstream gradient with the channels of each corner.
#include "cc/kernels/sampling/cuda_staging.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(dot_staged_reads);
ROI_KERNEL_NAME(dot_own_reads);

template <typename C, typename T = typename C::T>
__device__ __forceinline__ void AddDots(const Read<T>& read, int channel, int depth,
                                        const typename C::Sums& upstream, RealOf<T> (&dots)[4]) {
  read.template ForEachCorner<C>(channel, depth, [&](int k, const typename C::Sums& values) {
    ROI_UNROLL for (int u = 0; u < C::kCount; ++u) {
      dots[k] = std::fma(values.unit[u], upstream.unit[u], dots[k]);
    }
  });
}

// Writes the gradient of a sum's k-th point. `find(image, point, dots)` gives each read's dots.
template <typename Real, typename Find>
__device__ __forceinline__ void FinishPoint(const PointArgs& args, int64_t row, int head, int k,
                                            Find find) {
  const int level = args.LevelOfPoint(k);
  const auto sum = args.given.Of<Real>(row, head, int(args.heads.value()));
  auto point = args.given.At(sum, k, level, args.sizes[level]);
  Point<Real> by{};
  ROI_ROLLED for (; point.block < args.given.rule.blocks(); ++point.block) {
    Real dots[4] = {};
    find(sum.image, point, dots);
    by += point.Gradient(args.CornersOf(point), dots);
  }
  args.WriteGradient(sum.first_point + k, by.y, by.x, by.weight);
}

// A thread has a whole point. That suits few channels, and sums that are too long to stage.
template <typename C, bool one_pack, typename T = typename C::T, typename Real = typename C::Real>
void PointGradientByThread(const PointArgs& args, Context& context) {
  constexpr int kResident = one_pack ? C::kResident : 2;
  const Divisor points(args.given.count);
  const int64_t count = args.sum_count() * points.value();
  ForEachItem<dot_own_reads, kResident>(context, count, [=] __device__(int64_t row) {
    const int k = DivMod(row, points), depth = args.depth;
    const T* const upstream = static_cast<const T*>(args.upstream) + row * depth;
    const int head = DivMod(row, args.heads);
    const auto find = [&](int64_t image, const Point<Real>& point, Real(&dots)[4]) {
      const Corners<Real> corners = args.CornersOf(point);
      const Read<T> read = {Places<T>::Of(args, point.level, image, head, corners),
                            Shares<Real>::Of(corners, 1)};
      ROI_ROLLED for (int c = 0; c < (one_pack ? 1 : depth); c += C::kCount) {
        AddDots<C>(read, c, depth, C::Load(upstream + c, depth - c), dots);
      }
    };
    FinishPoint<Real>(args, row, head, k, find);
  });
}

// A team of 4 or 8 threads shares the channels of a row, and puts each read's dots in the place of
// its shares. Then a thread finishes each point. With `one_pack`, no member has more than one.
template <typename C, bool one_pack, typename T = typename C::T, typename Real = typename C::Real>
void PointGradientStaged(const PointArgs& args, Context& context) {
  const SmallDivisor members(args.depth <= 4 * C::kCount ? 4 : 8), points(args.given.count);
  const int step = members.value() * C::kCount, teams = kThreads / members.value();
  const Tiling tiling(args, members.value(), CeilDiv(args.depth, step));
  ForEachTask<dot_staged_reads, C::kResident>(context, tiling.count, [=] __device__(int64_t task) {
    const StagedTile<T> tile = tiling.Stage<T>(args, task);
    int team = threadIdx.x;
    const int member = DivMod(team, members), first = member * C::kCount, depth = args.depth;
    // A warp stays together for its shuffles, though some of its teams may have no row.
    ROI_ROLLED for (; __any_sync(kWholeWarp, team < tile.rows); team += teams) {
      const int row = Min(team, tile.rows - 1), begin = row * tiling.pitch;
      const bool works = team < tile.rows && first < depth, writes = team < tile.rows && member < 4;
      const T* const upstream =
          static_cast<const T*>(args.upstream) + tile.SumOf(args, row) * depth;
      const auto held = C::Load(upstream + first, depth - first, one_pack && works);
      ROI_ROLLED for (int at = begin; at < begin + tiling.reads.count.value(); ++at) {
        Real dots[4] = {};
        if (works) {
          const Read<T> read = tile[at];
          if (one_pack) AddDots<C>(read, first, depth, held, dots);
          ROI_ROLLED for (int c = first; !one_pack && c < depth; c += step) {
            AddDots<C>(read, c, depth, C::Load(upstream + c, depth - c), dots);
          }
        }
        __syncwarp();
        const Real dot = SumFourOverTeam(dots, members.value());
        if (writes) tile.shares[at].value[member] = dot;
      }
    }
    __syncthreads();
    ROI_ROLLED for (int item = threadIdx.x; item < tile.rows * points.value(); item += kThreads) {
      int row = item;
      const int k = DivMod(row, points), at = row * tiling.pitch + k * args.given.rule.blocks();
      const auto find = [&](int64_t, const Point<Real>& point, Real(&dots)[4]) {
        const Shares<Real> found = tile.shares[at + point.block];
        ROI_UNROLL for (int corner = 0; corner < 4; ++corner) dots[corner] = found.value[corner];
      };
      FinishPoint<Real>(args, tile.first_row + row, tile.head, k, find);
    }
  });
}

}  // namespace

void PointGradient(Cuda, const PointArgs& given, Context& context) {
  const PointArgs args = Checked(given, context);
  WithChannels(args, [&](auto channels) {
    using C = decltype(channels);
    using Narrow = Channels<typename C::T, false>;
    if (args.depth == 0 || args.ReadsOfSum() >= Tiling::kMostReads) {
      return PointGradientByThread<Narrow, false>(args, context);
    }
    if (args.depth <= Narrow::kCount) return PointGradientByThread<Narrow, true>(args, context);
    if (args.depth <= 8 * C::kCount) return PointGradientStaged<C, C::kIsWide>(args, context);
    PointGradientStaged<C, false>(args, context);
  });
}

}  // namespace roi
