// Staged reads, for the kernels that only read the maps.
//
// A read's geometry costs ten times as much as loading and adding 16 bytes of each corner. So a
// block takes a tile, which is a few successive rows of one head, and works out each of its reads
// once, into shared memory. Then its threads run along the channels.
#pragma once

#include "cc/kernels/sampling/cuda_reads.h"

namespace roi {

// Where a read's corners are. An absent one is given the nearest place on the map.
template <typename T>
struct alignas(16) Places {
  uint32_t low, high;  // The first corner's address. nvcc would load a pointer apart from the rest.
  int right, below;    // In elements.

  template <typename Real>
  static __device__ __forceinline__ Places Of(const PointArgs& args, int level, int64_t image,
                                              int head, const Corners<Real>& corners) {
    const Size size = args.sizes[level];
    const int depth = args.depth, channels = int(args.heads.value()) * depth;
    const auto on_map = [](int pixel, int length) { return Max(Min(pixel, length - 1), 0); };
    const int top = on_map(corners.Y(0), size.height), bottom = on_map(corners.Y(3), size.height);
    const int left = on_map(corners.X(0), size.width), right = on_map(corners.X(3), size.width);
    const int line = size.width * channels;
    const int64_t offset = (image * size.height + top) * line + (left * channels + head * depth);
    const auto first = reinterpret_cast<uint64_t>(static_cast<const T*>(args.maps[level]) + offset);
    return {uint32_t(first), uint32_t(first >> 32), (right - left) * channels,
            (bottom - top) * line};
  }
};

template <typename T, typename Real = RealOf<T>>
struct Read {
  Places<T> places;
  Shares<Real> shares;

  static __device__ __forceinline__ Read Of(const PointArgs& args, int64_t image, int head,
                                            const Point<Real>& point) {
    const Corners<Real> corners = args.CornersOf(point);
    Read read{Places<T>::Of(args, point.level, image, head, corners),
              Shares<Real>::Of(corners, point.weight)};
    if (point.fill_value() != 0) read.shares.value[0] = NAN;
    return read;
  }

  // Calls `visit(k, values)` for each corner. All four loads come first, so that they overlap.
  template <typename C, typename Visit>
  __device__ __forceinline__ void ForEachCorner(int channel, int depth, Visit visit) const {
    const T* const top =
        reinterpret_cast<const T*>(uint64_t{places.high} << 32 | places.low) + channel;
    const T* const bottom = top + places.below;
    const T* const corners[] = {top, top + places.right, bottom, bottom + places.right};
    typename C::Sums values[4];
    ROI_UNROLL for (int k = 0; k < 4; ++k) {
      values[k] = C::Load(corners[k], depth - channel, shares.IsPresent(shares.value[k]));
    }
    ROI_UNROLL for (int k = 0; k < 4; ++k) visit(k, values[k]);
  }
};

// A tile and its reads. Places and shares lie apart, so that a warp's loads meet different banks.
template <typename T>
struct StagedTile {
  int head, rows;
  int64_t first_row;
  Places<T>* places;
  Shares<RealOf<T>>* shares;

  __device__ __forceinline__ Read<T> operator[](int at) const { return {places[at], shares[at]}; }
  __device__ __forceinline__ int64_t SumOf(const PointArgs& args, int row) const {
    return (first_row + row) * int(args.heads.value()) + head;
  }
};

struct Tiling {
  static constexpr int kMostReads = 32 * 17;  // Enough for 32 rows of attention's 16 points.

  Reads reads;
  int pitch;  // From row to row in shared memory. An odd one spreads the rows over the banks.
  int rows;
  int64_t count;

  // `threads` share a row, and each makes `turns` loads for a corner. A tile gives each thread at
  // least four of those, and has a warp's worth of reads.
  Tiling(const PointArgs& args, int threads, int turns)
      : reads(args), pitch(args.ReadsOfSum() | 1) {
    const int64_t each = args.ReadsOfSum();
    rows = Max(kThreads * CeilDiv(4, each * turns) / threads, CeilDiv(kWarp, each));
    rows = Min(rows, Min(kMostReads / pitch, +kThreads));
    count = CeilDiv(args.rows, rows) * args.heads.value();
  }

  template <typename T, typename Real = RealOf<T>>
  __device__ __forceinline__ StagedTile<T> Stage(const PointArgs& args, int64_t task) const {
    __shared__ Places<T> places[kMostReads];
    __shared__ Shares<Real> shares[kMostReads];
    const int head = DivMod(task, args.heads);
    const int size = Min<int64_t>(rows, args.rows - task * rows);
    ROI_ROLLED for (int item = threadIdx.x; item < size * reads.count.value(); item += kThreads) {
      int row = item;
      const int k = DivMod(row, reads.count);
      int64_t image;
      const Point<Real> point = reads.At<Real>(args, task * rows + row, head, k, image);
      const Read<T> read = Read<T>::Of(args, image, head, point);
      places[row * pitch + k] = read.places, shares[row * pitch + k] = read.shares;
    }
    __syncthreads();
    return {head, size, task * rows, places, shares};
  }
};

}  // namespace roi
