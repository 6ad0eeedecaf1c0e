// Turns points into pixels and their weights, a vector of sums at a time. The loops over channels
// then know nothing of where points come from, and have no branches.
#pragma once

#include <functional>

#include "cc/kernels/common/cpu/aligned_vector.h"
#include "cc/kernels/common/cpu/non_temporal.h"
#include "cc/kernels/common/cpu/transpose.h"
#include "cc/kernels/sampling/work_list.h"

namespace roi {
inline namespace ROI_ISA {

// Where some rows of each level lie in memory.
struct MapViews {
  struct Level {
    Range rows;
    uintptr_t origin;  // Of pixel (0, 0) of head 0 of image 0, which need not exist.
    uint64_t image_bytes, pixel_bytes, head_bytes;
    int prefetched_bytes;  // Of each pixel, ahead of its use.
  };

  Level levels[kMaxLevels];
  const void* missing;  // Stands for each pixel that is not there.

  // How much of a pixel to prefetch. A loop over channels has few cache misses in flight at a time,
  // but once it has started on a long pixel the hardware's prefetcher takes over.
  static int BytesToPrefetch(uint64_t image_bytes, uint64_t head_bytes) {
    return image_bytes < (2 << 20) || head_bytes > 256 ? 0 : head_bytes;
  }

  // All of the maps that are read. `zeros` is as deep as a head.
  static MapViews Of(const PointArgs& args, const void* zeros) {
    MapViews views{{}, zeros};
    const uint64_t head = args.depth * SizeOf(args.type), pixel = head * args.heads.value();
    for (int l = 0; l < args.level_count; ++l) {
      views.levels[l] = {{0, args.sizes[l].height},
                         reinterpret_cast<uintptr_t>(args.maps[l]),
                         args.sizes[l].area() * pixel,
                         pixel,
                         head,
                         BytesToPrefetch(args.sizes[l].area() * pixel, head)};
    }
    return views;
  }
};

// A sum for each lane. Lanes past `size` repeat the last.
template <typename Real>
struct SumBatch {
  static constexpr int kSize = kLanes<Real>;

  int size;
  bool is_run;  // The lanes are rows of one head of one image, in order.
  int64_t sums[kSize];
  uint64_t images[kSize], heads[kSize];

  // The addresses of the corners of a point in each sum. A `nearest` read has only the first.
  template <Interpolation mode>
  ROI_HD void Locate(const Corners<Vector<Real>>& corners, const MapViews& views, int level,
                     int width, uintptr_t (*__restrict pixels)[kSize]) const {
    using Unsigned = Vector<BitsOf<Real>>;
    constexpr int count = mode == Interpolation::kNearest ? 1 : 4;
    const MapViews::Level view = views.levels[level];
    const uintptr_t missing = reinterpret_cast<uintptr_t>(views.missing);
    uintptr_t addresses[kSize];
    ROI_UNROLL for (int k = 0; k < count; ++k) {
      // Products of 64 bits are slow, so corners are found from the first where they adjoin it. The
      // padding of a bicubic read may part them.
      uint64_t step = (uint64_t(k / 2) * width + k % 2) * view.pixel_bytes;
      std::make_signed_t<BitsOf<Real>> cells[kSize], has[kSize];
      if (k == 0 || mode == Interpolation::kBicubic) {
        const Unsigned cell = Unsigned(corners.Y(k)) * width + Unsigned(corners.X(k));
        memcpy(cells, &cell, sizeof cells);
        if (is_run && view.pixel_bytes <= INT32_MAX) {  // One product, of 32 bits.
          const uintptr_t start =
              view.origin + images[0] * view.image_bytes + heads[0] * view.head_bytes;
          ROI_VECTORIZED for (int lane = 0; lane < kSize; ++lane) {
            addresses[lane] = start + int64_t{int(cells[lane])} * int(view.pixel_bytes);
          }
        } else {
          ROI_VECTORIZED for (int lane = 0; lane < kSize; ++lane) {
            addresses[lane] = view.origin + images[lane] * view.image_bytes +
                              heads[lane] * view.head_bytes + cells[lane] * view.pixel_bytes;
          }
        }
        step = 0;
      }
      const auto mask = corners.Has(k);
      memcpy(has, &mask, sizeof has);
      ROI_VECTORIZED for (int lane = 0; lane < kSize; ++lane) {
        pixels[k][lane] = missing + ((addresses[lane] + step - missing) & int64_t{has[lane]});
      }
    }
    for (int byte = 0; byte < view.prefetched_bytes; byte += 64) {
      for (int lane = 0; lane < kSize; ++lane) {
        ROI_UNROLL for (int k = 0; k < count; ++k) {
          __builtin_prefetch(reinterpret_cast<const void*>(pixels[k][lane] + byte), 0, /*L2*/ 2);
        }
      }
    }
  }
};

template <typename Real>
struct GivenBatch : SumBatch<Real> {
  using V = Vector<Real>;
  using SumBatch<Real>::kSize;

  int64_t first_points[kSize];
  Real shift_y[kSize], shift_x[kSize];

  // Point `k` of each sum.
  ROI_HD MovingPoint<V> At(const PointArgs& args, int k, int level) const {
    const GivenPoints& given = args.given;
    const auto gather = [&](const void* numbers, int stride, int first) {
      V values{};
      ROI_UNROLL for (int lane = 0; lane < kSize; ++lane) {
        values[lane] = static_cast<const Real*>(numbers)[(first_points[lane] + k) * stride + first];
      }
      return values;
    };
    V xy[2];
    if (this->is_run && this->size == kSize && args.is_grid()) {
      const Real* const pairs = static_cast<const Real*>(given.coordinates) + 2 * first_points[0];
      Prefetch(pairs, 2 * kSize);
      memcpy(xy, pairs, sizeof xy);
      TransposeThin<kSize, 2>(xy);
    } else {
      xy[0] = gather(given.coordinates, 2, 1 - given.y_column());
      xy[1] = gather(given.coordinates, 2, given.y_column());
    }
    const V weight = given.weights ? gather(given.weights, 1, 0) : Splat<V>(Real(1));
    const Point<V> as_given{level, xy[1], xy[0], weight};
    return given.Place(as_given, Read<V>(shift_y), Read<V>(shift_x), args.sizes[level]);
  }

  // Prefetches what the next rows of this head read and write. The other heads lie between them,
  // which defeats the hardware's prefetcher.
  ROI_HD void PrefetchNext(const PointArgs& args) const {
    const auto fetch = [&](const void* tensor, uint64_t bytes_of_a_sum) {
      if (!tensor) return;
      for (int lane = 0; lane < kSize; ++lane) {
        const uint64_t sum = this->sums[lane] + kSize * args.heads.value();
        const uintptr_t first = reinterpret_cast<uintptr_t>(tensor) + sum * bytes_of_a_sum;
        for (uint64_t byte = 0; byte < Min<uint64_t>(bytes_of_a_sum, 256); byte += 64) {
          __builtin_prefetch(reinterpret_cast<const void*>(first + byte), 0, /*L2*/ 2);
        }
      }
    };
    const uint64_t bytes = args.given.count * sizeof(Real);
    fetch(args.given.coordinates, 2 * bytes);
    fetch(args.given.weights, bytes);
    fetch(args.upstream, args.depth * SizeOf(args.type));
    fetch(args.coordinate_gradient, 2 * bytes);
    fetch(args.weight_gradient, bytes);
  }

  // Calls `use(batch)` for all sums of the block, in order.
  template <typename Use>
  static ROI_HD void ForEach(const PointArgs& args, SumBlock block, Use use) {
    GivenBatch batch;
    const int64_t heads = args.heads.value();
    for (int64_t row = block.begin, head = block.first_head; row < block.end;) {
      batch.size = Min<int64_t>(kSize, (block.end - row) * (block.end_head - block.first_head) -
                                           (head - block.first_head));
      const auto advance = [&] {
        if (++head == block.end_head) head = block.first_head, ++row;
      };
      // The usual batch is a run of rows in one head of one image, which needs no work by the lane.
      const auto image_of = [&](int64_t any_row) { return any_row / args.given.rows_per_image; };
      batch.is_run = block.end_head == block.first_head + 1 && !args.given.is_convolution &&
                     image_of(row) == image_of(row + batch.size - 1);
      if (batch.is_run) {
        const auto first = args.given.Of<Real>(row, head, heads);
        const int64_t points_apart = heads * args.given.count, last = batch.size - 1;
        ROI_VECTORIZED for (int64_t lane = 0; lane < kSize; ++lane) {
          batch.sums[lane] = (row + Min(lane, last)) * heads + head;
          batch.images[lane] = first.image;
          batch.heads[lane] = head;
          batch.first_points[lane] = first.first_point + Min(lane, last) * points_apart;
          batch.shift_y[lane] = batch.shift_x[lane] = first.shift_y;
        }
        if (heads > 1) batch.PrefetchNext(args);
        row += batch.size;
      } else {
        for (int lane = 0; lane < kSize; ++lane) {
          if (lane > 0 && lane < batch.size) advance();
          const auto sum = args.given.Of<Real>(row, head, heads);
          batch.sums[lane] = row * heads + head;
          batch.images[lane] = sum.image;
          batch.heads[lane] = head;
          batch.first_points[lane] = sum.first_point;
          batch.shift_y[lane] = sum.shift_y;
          batch.shift_x[lane] = sum.shift_x;
        }
        advance();
      }
      use(batch);
    }
  }
};

// With so few channels, a vector of them would be mostly empty. The loops then take one channel at
// a time, with a sum in each lane. Half precision is left out, as it widens slowly lane by lane.
template <typename T>
ROI_HD bool HasFewChannels(int64_t depth) {
  return std::is_same_v<T, float> && depth < 4;
}

// Channel `c` of each lane's pixel.
template <typename T, typename Real = RealOf<T>>
ROI_HD Vector<Real> GatherChannel(const uintptr_t* pixels, int64_t c) {
  Vector<Real> values{};
  ROI_UNROLL for (int lane = 0; lane < kLanes<Real>; ++lane) {
    values[lane] = ToReal(reinterpret_cast<const T*>(pixels[lane])[c]);
  }
  return values;
}

// All taps of a batch of sums, or a piece of sums that are too long to add without compensation.
template <typename Real>
struct TapTable {
  static constexpr int kMostTaps = 128;

  const SumBatch<Real>* batch;
  int taps;
  bool is_first, is_last;
  unsigned reaching;  // A bit for each sum that has any pixel.
  Vector<Real> fill_values;
  Vector<Real> weights[kMostTaps];
  alignas(kVectorBytes) uintptr_t pixels[kMostTaps][kLanes<Real>];

  template <typename T>
  ROI_HD T* Pixel(int tap, int lane) const {
    return reinterpret_cast<T*>(pixels[tap][lane]);
  }
};

template <typename Real>
void ForEachTapTable(const PointArgs& args, SumBlock block, const MapViews& views,
                     const std::function<void(const TapTable<Real>&)>& use);

}  // namespace ROI_ISA
}  // namespace roi
