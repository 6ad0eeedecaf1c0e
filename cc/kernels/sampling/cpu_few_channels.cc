// grid_sample and its gradient by the points, for maps of a few channels or with channels first.
// Each lane of a vector has a point: see cpu_pairs.h.
#include <algorithm>

#include "cc/kernels/common/cpu/aligned_vector.h"
#include "cc/kernels/common/cpu/non_temporal.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/sampling/cpu_pairs.h"
#include "cc/kernels/sampling/op.h"

namespace roi {
namespace {

struct WeightedBlock : Block {
  Floats weights[4];
};

// At least one vector's worth of the points of an image. The last vector may overlap the one
// before.
struct Run {
  int64_t image, begin, end;

  int vectors() const { return CeilDiv(end - begin, kPoints); }
  int64_t FirstOf(int vector) const { return Min(begin + vector * kPoints, end - kPoints); }
};

// Calls `use(run, scratch)` on several threads, for runs of about `vectors` vectors.
template <typename Scratch, typename Use>
void ForEachRun(const PointArgs& args, Context& context, int vectors, Use use) {
  const int64_t points = args.given.rows_per_image.value(), length = vectors * kPoints;
  const int64_t runs = CeilDiv(points / kPoints, vectors);
  const double cost = double(points) / runs * args.given.rule.blocks() * (args.depth + 4);
  ParallelFor(context, args.images * runs, cost, [&](int64_t begin, int64_t end) {
    Scratch scratch{};
    for (int64_t image = begin / runs, k = begin % runs; image * runs + k < end;) {
      const int64_t first = image * points + k * length;
      use(Run{image, first, k + 1 < runs ? first + length : (image + 1) * points}, scratch);
      if (++k == runs) k = 0, ++image;
    }
  });
}

ROI_HD const char* MapOf(const PointArgs& args, int64_t image) {
  return static_cast<const char*>(args.maps[0]) +
         image * args.sizes[0].area() * args.depth * SizeOf(args.type);
}

// The part of the maps to prefetch during a run. Where points are about as many as pixels, they
// will read all of a map, and most often from its top down. So the maps are fetched as one stream
// that keeps pace with the points, and is ahead of them by one small map or some rows of a large
// one.
Lookahead MapsAhead(const PointArgs& args, Run run) {
  constexpr int64_t kMostLead = 256 << 10, kMostBytesForAPoint = 32;
  const int64_t bytes = args.sizes[0].area() * args.depth * SizeOf(args.type);
  const int64_t points = args.given.rows_per_image.value();
  if (bytes > kMostBytesForAPoint * points) return {};
  const double pace = double(bytes) / points;
  const auto at = [&](int64_t point) {
    const int64_t byte = int64_t(point * pace) + Min(bytes, kMostLead);
    return static_cast<const char*>(args.maps[0]) + Min(byte, args.images * bytes);
  };
  return {at(run.begin), at(run.end)};
}

ROI_HD MovingPoint<Floats> PointsFrom(const PointArgs& args, int64_t first) {
  Floats xy[2];
  const float* const coordinates = static_cast<const float*>(args.given.coordinates) + 2 * first;
  Prefetch(coordinates, 2 * kPoints);
  LoadChannels(coordinates, xy);
  const Floats shift = Splat<Floats>(float(args.given.shift));
  return args.given.Place({0, xy[1], xy[0], Splat<Floats>(1.f)}, shift, shift, args.sizes[0]);
}

template <bool is_bicubic>
ROI_HD Corners<Floats> CornersOf(const PointArgs& args, const Point<Floats>& point) {
  const Size size = args.sizes[0];
  if constexpr (is_bicubic) return {point, {0, size.height}, size, args.given.rule};
  return {point, {0, size.height}, size.width};
}

// Works out a run's blocks once, for all planes and for maps of any type.
template <bool is_bicubic>
void PlaceRun(const PointArgs& args, Run run, uint32_t pixel_bytes, WeightedBlock* __restrict to) {
  const char* const map = MapOf(args, run.image);
  for (int vector = 0, count = run.vectors(); vector < count; ++vector) {
    Point<Floats> point = PointsFrom(args, run.FirstOf(vector));
    for (; point.block < (is_bicubic ? 4 : 1); ++point.block, ++to) {
      auto corners = CornersOf<is_bicubic>(args, point);
      to->Locate<is_bicubic>(corners, args.sizes[0], pixel_bytes);
      ROI_UNROLL for (int k = 0; k < 4; ++k) to->weights[k] = corners.Weight(k, point.weight);
      to->weights[0] += point.fill_value();
      // Points often come in clusters, so a few of them stand for the rest.
      ROI_UNROLL for (int lane = 0; lane < kPoints; lane += 8) {
        __builtin_prefetch(map + to->offsets[2][lane]);
      }
    }
  }
}

// The bytes of a plane that these blocks read, if they are few enough to prefetch.
Range ReachOf(const WeightedBlock* blocks, int count) {
  constexpr int kMostBytesForAVector = 512;
  Words first = ~Words{}, last{};
  for (int k = 0; k < count; ++k) {
    first = Min(first, blocks[k].offsets[0] - 1);  // The 0 of a missing row wraps round.
    last = Max(last, blocks[k].offsets[2]);
  }
  const int64_t begin = MinOfLanes(first)[0], end = MaxOfLanes(last)[0];
  const bool is_short =
      begin < end && end - begin <= count * kMostBytesForAVector && end <= INT32_MAX;
  return is_short ? Range{int(begin), int(end)} : Range{};
}

// One plane's share of a run. With channels last, an image has one plane.
template <typename T>
struct PlaneRun {
  const WeightedBlock* blocks;
  Run run;  // It counts from the start of its image.
  const T* map;
  T* results;
  Lookahead ahead;
  const T* later_results;  // To prefetch, like `ahead`.

  // Calls `write(to)` with the place of each vector's results.
  template <int channels, typename Write>
  ROI_HD void ForEachVector(Write write) {
    const int64_t ahead_bytes = (ahead.end - ahead.next) / run.vectors() + 1;
    for (int vector = 0, count = run.vectors(); vector < count; ++vector) {
      ahead.Fetch(ahead_bytes);
      Prefetch<0>(later_results + run.FirstOf(vector) * channels, kPoints * channels);
      write(results + run.FirstOf(vector) * channels);
    }
  }
};

template <int channels, typename T>
void SumRun(PlaneRun<T> plane, int blocks_of_a_point) {
  const WeightedBlock* block = plane.blocks;
  plane.template ForEachVector<channels>([&](T* to) {
    Floats sum[channels] = {};
    for (const WeightedBlock* end = block + blocks_of_a_point; block < end; ++block) {
      block->ForEachCorner<T, channels>(plane.map, [&](int k, const Floats* values) {
        ROI_UNROLL for (int c = 0; c < channels; ++c) {
          sum[c] = MultiplyAdd(block->weights[k], values[c], sum[c]);
        }
      });
    }
    StoreChannels(sum, to);
  });
}

// A `nearest` read is the first corner of its block. One that is missing is read too, from some
// pixel of the map, and then overwritten.
template <int channels, typename Bits>
void CopyRun(PlaneRun<Bits> plane, Bits nan) {
  const WeightedBlock* block = plane.blocks;
  const char* const map = reinterpret_cast<const char*>(plane.map);
  plane.template ForEachVector<channels>([&](Bits* to) {
    ROI_UNROLL for (int lane = 0; lane < kPoints; ++lane) {
      memcpy(to + lane * channels, map + block->offsets[0][lane], channels * sizeof(Bits));
    }
    ForEachBit(LaneBits((block->has & 1) == 0), [&](int lane) {
      std::fill_n(to + lane * channels, channels, std::isnan(block->weights[0][lane]) ? nan : 0);
    });
    ++block;
  });
}

// Calls `use(plane_run, channels)` on several threads. `channels` is a constant.
template <typename T, typename Use>
void ForEachPlaneRun(const PointArgs& args, Context& context, Use use) {
  using Blocks = AlignedVector<WeightedBlock>;
  const int64_t planes = args.is_planar ? args.depth : 1, channels = args.depth / planes;
  const int64_t points = args.given.rows_per_image.value(), area = args.sizes[0].area();
  const int blocks = args.given.rule.blocks();
  // A run's blocks should stay in the L1 cache, and yet be long enough to repay a change of plane.
  const int vectors = (planes > 1 ? 512 : 128) / kPoints / blocks;
  const auto place = args.given.rule.is_bicubic() ? PlaceRun<true> : PlaceRun<false>;
  ForEachRun<Blocks>(args, context, vectors, [&](Run run, Blocks& placed) {
    placed.resize((vectors + 1) * blocks);
    place(args, run, sizeof(T) * channels, placed.data());
    const Range reach = planes > 1 ? ReachOf(placed.data(), run.vectors() * blocks) : Range{};
    const Run own = {0, run.begin - run.image * points, run.end - run.image * points};
    for (int64_t plane = run.image * planes; plane < (run.image + 1) * planes; ++plane) {
      const T* const map = static_cast<const T*>(args.maps[0]) + plane * area * channels;
      const char* const next = reinterpret_cast<const char*>(map + area * channels);
      T* const results = static_cast<T*>(args.sums) + plane * points * channels;
      const Lookahead ahead =
          planes > 1 ? Lookahead{next + reach.begin, next + reach.end} : MapsAhead(args, run);
      const T* const later = results + (planes > 1 ? points : 512);
      WithConstant<1, kFewChannels>(channels, [&](auto count) {
        use(PlaneRun<T>{placed.data(), own, map, results, ahead, later}, count);
      });
    }
  });
}

// The products of each corner's channels with the upstream gradient of a vector of points.
template <typename T, int channels>
void Dots(const Block& block, const void* map, const void* upstream, Floats (&dots)[4]) {
  Floats given[channels];
  Prefetch(static_cast<const T*>(upstream), kPoints * channels);
  LoadChannels(static_cast<const T*>(upstream), given);
  block.ForEachCorner<T, channels>(static_cast<const T*>(map), [&](int k, const Floats* values) {
    Floats dot{};
    ROI_UNROLL for (int c = 0; c < channels; ++c) dot = MultiplyAdd(values[c], given[c], dot);
    dots[k] = dot;
  });
}

template <bool is_bicubic>
void GradientOfRun(const PointArgs& args, Run run, decltype(&Dots<float, 1>) dots_of) {
  const uint32_t pixel_bytes = args.depth * SizeOf(args.type);
  const char* const map = MapOf(args, run.image);
  Lookahead ahead = MapsAhead(args, run);
  const int64_t ahead_bytes = (ahead.end - ahead.next) / run.vectors() + 1;
  for (int vector = 0, count = run.vectors(); vector < count; ++vector) {
    ahead.Fetch(ahead_bytes);
    const int64_t first = run.FirstOf(vector);
    MovingPoint<Floats> point = PointsFrom(args, first);
    Point<Floats> by{0, Floats{}, Floats{}, Floats{}};
    for (; point.block < (is_bicubic ? 4 : 1); ++point.block) {
      auto corners = CornersOf<is_bicubic>(args, point);
      Block block;
      block.Locate<is_bicubic>(corners, args.sizes[0], pixel_bytes);
      Floats dots[4];
      dots_of(block, map, static_cast<const char*>(args.upstream) + first * pixel_bytes, dots);
      by += point.Gradient(corners, dots);
    }
    Floats xy[] = {by.x, by.y};
    float* const to = static_cast<float*>(args.coordinate_gradient) + 2 * first;
    Prefetch(to, 2 * kPoints);
    StoreChannels(xy, to);
  }
}

// These kernels place points in float32, so they leave out float64.
template <typename Body>
void WithNarrowType(DType type, Body body) {
  WithFeatureType(type, [&](auto element) {
    if constexpr (sizeof element <= 4) body(element);
  });
}

}  // namespace

void SumFewChannels(ThisIsa, const PointArgs& args, Context& context) {
  if (args.given.rule.is_nearest()) {
    return WithNearestTypes(args.type, [&](auto, auto nan) {
      ForEachPlaneRun<decltype(nan)>(
          args, context, [&](auto plane, auto channels) { CopyRun<channels>(plane, nan); });
    });
  }
  WithNarrowType(args.type, [&](auto element) {
    ForEachPlaneRun<decltype(element)>(args, context, [&](auto plane, auto channels) {
      SumRun<channels>(plane, args.given.rule.blocks());
    });
  });
}

void FewChannelsPointGradient(ThisIsa, const PointArgs& args, Context& context) {
  decltype(&Dots<float, 1>) dots_of = nullptr;
  WithNarrowType(args.type, [&](auto element) {
    WithConstant<1, kFewChannels>(
        args.depth, [&](auto channels) { dots_of = Dots<decltype(element), channels>; });
  });
  const auto gradient = args.given.rule.is_bicubic() ? GradientOfRun<true> : GradientOfRun<false>;
  ForEachRun<int>(args, context, 64, [&](Run run, int) { gradient(args, run, dots_of); });
}

}  // namespace roi
