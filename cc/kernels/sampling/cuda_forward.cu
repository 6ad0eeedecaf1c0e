// The sums at points, and `nearest` reads, in CUDA.
#include "cc/kernels/sampling/cuda_staging.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(sum_staged_reads);
ROI_KERNEL_NAME(sum_own_reads);
ROI_KERNEL_NAME(copy_nearest);
ROI_KERNEL_NAME(place_rotated_boxes);

template <typename C, typename T = typename C::T>
__device__ __forceinline__ void Add(Read<T> read, int channel, int depth, typename C::Sums& sums) {
  read.template ForEachCorner<C>(channel, depth, [&](int k, const typename C::Sums& values) {
    sums.AddScaled(read.shares.value[k], values);
  });
}

template <typename C, typename T = typename C::T>
void SumStagedReads(const PointArgs& args, Context& context) {
  const SmallDivisor packs(CeilDiv(args.depth, C::kCount));
  const Tiling tiling(args, packs.value(), 1);
  ForEachTask<sum_staged_reads, C::kResident>(context, tiling.count, [=] __device__(int64_t task) {
    const StagedTile<T> tile = tiling.Stage<T>(args, task);
    const int depth = args.depth;
    ROI_ROLLED for (int item = threadIdx.x; item < tile.rows * packs.value(); item += kThreads) {
      int row = item;
      const int channel = DivMod(row, packs) * C::kCount;
      typename C::Sums sums{};
      int at = row * tiling.pitch;
      const int end = at + tiling.reads.count.value();
      ROI_ROLLED for (; at + 1 < end; at += 2) {  // Eight loads overlap.
        Add<C>(tile[at], channel, depth, sums);
        Add<C>(tile[at + 1], channel, depth, sums);
      }
      if (at < end) Add<C>(tile[at], channel, depth, sums);
      auto* const to = static_cast<ResultOf<T>*>(args.sums) + tile.SumOf(args, row) * depth;
      C::Store(sums, to + channel, depth - channel);
    }
  });
}

// With so few channels that one thread has them all, there is nothing to share.
template <typename C, typename T = typename C::T, typename Real = typename C::Real>
void SumFewChannels(const PointArgs& args, Context& context) {
  const Reads reads(args);
  ForEachItem<sum_own_reads, C::kResident>(context, args.sum_count(), [=] __device__(int64_t sum) {
    int64_t row = sum, image;
    const int head = DivMod(row, args.heads), depth = args.depth;
    typename C::Sums sums{};
    ROI_ROLLED for (int k = 0; k < reads.count.value(); ++k) {
      const Point<Real> point = reads.At<Real>(args, row, head, k, image);
      Add<C>(Read<T>::Of(args, image, head, point), 0, depth, sums);
    }
    C::Store(sums, static_cast<ResultOf<T>*>(args.sums) + sum * depth, depth);
  });
}

// For sums that may be too long to stage, or to add without compensation.
template <typename C, typename T = typename C::T, typename Real = typename C::Real>
void SumAnyCount(const PointArgs& args, Context& context) {
  const Divisor packs(CeilDiv(args.depth, C::kCount));
  const int64_t items = args.sum_count() * packs.value();
  ForEachItem<sum_own_reads>(context, items, [=] __device__(int64_t sum) {
    const int channel = DivMod(sum, packs) * C::kCount, depth = args.depth;
    int64_t row = sum;
    const int head = DivMod(row, args.heads);
    LongSum<typename C::Sums> total;
    args.ForEachPoint<Real>(row, head, [&](int64_t image, const Point<Real>& point) {
      typename C::Sums sums{};
      Add<C>(Read<T>::Of(args, image, head, point), channel, depth, sums);
      total.AddScaled(1, sums);
    });
    auto* const to = static_cast<ResultOf<T>*>(args.sums) + sum * depth;
    C::Store(total.Total(), to + channel, depth - channel);
  });
}

template <typename C>
void Sum(const PointArgs& args, Context& context) {
  using Narrow = Channels<typename C::T, false>;
  const int reads = args.ReadsOfSum();
  if (reads == 0 || reads * 4 > kLongestPlainSum) return SumAnyCount<C>(args, context);
  if (args.depth <= Narrow::kCount) return SumFewChannels<Narrow>(args, context);
  SumStagedReads<C>(args, context);
}

// A thread copies up to four of a pixel's `words`, so spaced that neighbours copy adjacent ones.
template <typename Real, typename Word>
void CopyWords(const PointArgs& args, int64_t words, Word nan, Context& context) {
  constexpr int kEach = 4;
  const Divisor members(CeilDiv(words, kEach));
  ForEachItem<copy_nearest, 4>(context, args.rows * members.value(), [=] __device__(int64_t row) {
    const int64_t first = DivMod(row, members);
    const auto sum = args.given.Of<Real>(row, 0, 1);
    const Point<Real> point = args.given.At(sum, 0, 0, args.sizes[0]);
    const auto corners = args.CornersOf</*may_be_bicubic=*/false>(point);
    const int64_t cell =
        corners.Has(0) ? args.CellOf(0, sum.image, corners.Y(0), corners.X(0), 0) : 0;
    Word values[kEach];
    ROI_UNROLL for (int k = 0; k < kEach; ++k) {
      const int64_t word = first + k * members.value();
      values[k] = point.fill_value() == 0 ? Word{} : nan;
      if (!corners.Has(0) || word >= words) continue;
      values[k] = LoadConstant(static_cast<const Word*>(args.maps[0]) + cell * words + word);
    }
    ROI_UNROLL for (int k = 0; k < kEach; ++k) {
      const int64_t word = first + k * members.value();
      if (word < words) values[k].Store(static_cast<Word*>(args.sums)[row * words + word].value);
    }
  });
}

template <typename Real>
void PlaceRotated(const PlacementArgs& args, Context& context) {
  ForEachItem<place_rotated_boxes>(context, args.box_count,
                                   [=] __device__(int64_t box) { args.Place<Real>(box); });
}

}  // namespace

void PlaceRotatedBoxes(Cuda, const PlacementArgs& args, Context& context) {
  WithBoxType(args.type, [&](auto real) { PlaceRotated<decltype(real)>(args, context); });
}

void SumAtPoints(Cuda, const PointArgs& given, Context& context) {
  const PointArgs args = Checked(given, context);
  if (args.type == DType::kUInt8) return Sum<Channels<uint8_t, false>>(args, context);
  WithChannels(args, [&](auto channels) { Sum<decltype(channels)>(args, context); });
}

void CopyNearest(Cuda, const PointArgs& args, Context& context) {
  WithNearestTypes(args.type, [&](auto real, auto nan) {
    using Bits = decltype(nan);
    constexpr int kWide = 16 / sizeof(Bits);
    if (args.depth % kWide != 0 || !AreAligned({args.maps[0], args.sums})) {
      return CopyWords<decltype(real)>(args, args.depth, Adjacent<Bits, 1>{{nan}}, context);
    }
    Adjacent<Bits, kWide> nans;
    std::fill_n(nans.value, kWide, nan);
    CopyWords<decltype(real)>(args, args.depth / kWide, BitCast<Adjacent<uint32_t, 4>>(nans),
                              context);
  });
}

}  // namespace roi
