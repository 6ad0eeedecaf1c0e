// grid_sample and its gradient by the points, for maps of a few channels or with channels first.
//
// A vector of so few channels would be mostly empty, so here each lane has a point. The two pixels
// in a row of its 2 x 2 block are neighbours in memory, and are loaded as one pair. With 2
// channels:
//
//   memory   ... a0 a1 b0 b1 ...     one load for each lane gives four words,
//   vectors  a0.. a1.. b0.. b1..     and a transposition gives a vector for each word.
//
// At the side of a map, a pair takes in a pixel of another row, which is then masked out.
#include "cc/kernels/common/cpu/aligned_vector.h"
#include "cc/kernels/common/cpu/gather.h"
#include "cc/kernels/common/cpu/non_temporal.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/sampling/op.h"

namespace roi {
namespace {

constexpr int kPoints = kLanes<float>;

// Where one block of pixels lies for each point of a vector.
struct Block {
  Words offsets[4];  // In bytes. For pairs, only those of the left corners are set.
  Words has;         // A bit for each corner.
  bool has_pairs;    // Not where one would leave the map's memory, or padding has parted it.

  template <bool is_bicubic>
  ROI_HD void Locate(const Corners<Floats>& corners, Size size, uint32_t pixel_bytes) {
    const auto cell = [&](int k) { return Words(corners.Y(k)) * size.width + Words(corners.X(k)); };
    has = Words{};
    ROI_UNROLL for (int k = 0; k < 4; ++k) has |= Words(corners.Has(k)) & 1u << k;
    const Words first = cell(0);
    const Words top = (has & 3) != 0 ? first : Words{};
    const Words bottom = (has & 12) != 0 ? (is_bicubic ? cell(2) : first + size.width) : Words{};
    offsets[0] = top * pixel_bytes, offsets[2] = bottom * pixel_bytes;
    auto is_apart = Max(top, bottom) > uint32_t(size.area() - 2);
    if (is_bicubic) is_apart |= (has != 0) & (corners.X(1) - corners.X(0) != 1);
    has_pairs = !Any(is_apart);
    if (has_pairs) return;
    ROI_UNROLL for (int k = 0; k < 4; ++k) {
      offsets[k] = (corners.Has(k) ? cell(k) : Words{}) * pixel_bytes;
    }
  }

  // Calls `use(k, values)` with a vector for each channel of corner k, or zeros if it is missing.
  template <typename T, int channels, typename Use>
  ROI_HD void ForEachCorner(const T* map, Use use) const {
    const char* base = reinterpret_cast<const char*>(map);
    const Words* at = offsets;
    struct {
      T pixels[2][kPoints][2][channels];
      Words offsets[3];
    } copy;
    if (__builtin_expect(!has_pairs, 0)) {
      MakePairs(base, sizeof(T) * channels, reinterpret_cast<char*>(copy.pixels), copy.offsets);
      base = reinterpret_cast<const char*>(copy.pixels), at = copy.offsets;
    }
    ROI_UNROLL for (int row = 0; row < 2; ++row) {
      Floats pair[2 * channels];
      GatherFloats<T, 2 * channels>(base, reinterpret_cast<const uint32_t*>(at + 2 * row), pair);
      ROI_UNROLL for (int k = 2 * row; k < 2 * row + 2; ++k) {
        Floats* const values = pair + k % 2 * channels;
        ROI_UNROLL for (int c = 0; c < channels; ++c) {
          values[c] = (has & 1u << k) != 0 ? values[c] : Floats{};
        }
        use(k, values);
      }
    }
  }

  // Copies the corners into pairs, and gives the offsets of those.
  ROI_OUT_OF_LINE void MakePairs(const char* map, uint32_t bytes, char* pairs, Words* at) const {
    for (int k = 0; k < 4; ++k) {
      at[k & 2] = (LaneNumbers<Words>() + k / 2 * kPoints) * 2 * bytes;
      for (int lane = 0; lane < kPoints; ++lane) {
        char* const to = pairs + at[k & 2][lane] + k % 2 * bytes;
        for (uint32_t b = 0; b < bytes; b += 2) memcpy(to + b, map + offsets[k][lane] + b, 2);
      }
    }
  }
};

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

ROI_HD MovingPoint<Floats> PointsFrom(const PointArgs& args, int64_t first) {
  Floats xy[2];
  LoadChannels(static_cast<const float*>(args.given.coordinates) + 2 * first, xy);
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
  for (int vector = 0, count = run.vectors(); vector < count; ++vector) {
    Point<Floats> point = PointsFrom(args, run.FirstOf(vector));
    for (; point.block < (is_bicubic ? 4 : 1); ++point.block, ++to) {
      const auto corners = CornersOf<is_bicubic>(args, point);
      to->Locate<is_bicubic>(corners, args.sizes[0], pixel_bytes);
      ROI_UNROLL for (int k = 0; k < 4; ++k) to->weights[k] = corners.Weight(k, point.weight);
      to->weights[0] += point.fill_value();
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

// `map` and `sums` are those of one plane of the run's image. `run` counts from that image's start.
template <typename T, int channels>
void SumRun(const WeightedBlock* block, int blocks, Run run, const T* map, T* sums,
            Lookahead ahead) {
  const int64_t ahead_bytes = (ahead.end - ahead.next) / run.vectors() + 1;
  for (int vector = 0, count = run.vectors(); vector < count; ++vector) {
    ahead.Fetch(ahead_bytes);
    Floats sum[channels] = {};
    for (const WeightedBlock* end = block + blocks; block < end; ++block) {
      block->ForEachCorner<T, channels>(map, [&](int k, const Floats* values) {
        ROI_UNROLL for (int c = 0; c < channels; ++c) {
          sum[c] = MultiplyAdd(block->weights[k], values[c], sum[c]);
        }
      });
    }
    StoreChannels(sum, sums + run.FirstOf(vector) * channels);
  }
}

// The products of each corner's channels with the upstream gradient of a vector of points.
template <typename T, int channels>
void Dots(const Block& block, const void* map, const void* upstream, Floats (&dots)[4]) {
  Floats given[channels];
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
  const char* const map =
      static_cast<const char*>(args.maps[0]) + run.image * args.sizes[0].area() * pixel_bytes;
  for (int vector = 0, count = run.vectors(); vector < count; ++vector) {
    const int64_t first = run.FirstOf(vector);
    MovingPoint<Floats> point = PointsFrom(args, first);
    Point<Floats> by{0, Floats{}, Floats{}, Floats{}};
    for (; point.block < (is_bicubic ? 4 : 1); ++point.block) {
      const auto corners = CornersOf<is_bicubic>(args, point);
      Block block;
      block.Locate<is_bicubic>(corners, args.sizes[0], pixel_bytes);
      Floats dots[4];
      dots_of(block, map, static_cast<const char*>(args.upstream) + first * pixel_bytes, dots);
      by += point.Gradient(corners, dots);
    }
    Floats xy[] = {by.x, by.y};
    StoreChannels(xy, static_cast<float*>(args.coordinate_gradient) + 2 * first);
  }
}

// Calls `body(element, channels)` with a value of the type, and a constant that equals `channels`.
template <typename Body>
void WithPixelType(DType type, int channels, Body body) {
  WithFeatureType(type, [&](auto element) {
    if constexpr (sizeof element <= 4) {
      WithConstant<1, kFewChannels>(channels, [&](auto count) { body(element, count); });
    }
  });
}

}  // namespace

void SumFewChannels(ThisIsa, const PointArgs& args, Context& context) {
  const int64_t planes = args.is_planar ? args.depth : 1, area = args.sizes[0].area();
  const int64_t points = args.given.rows_per_image.value();
  const int blocks = args.given.rule.blocks();
  // A run's blocks should stay in the L1 cache, and yet be long enough to repay a change of plane.
  const int vectors = (planes > 1 ? 512 : 128) / kPoints / blocks;
  const auto place = args.given.rule.is_bicubic() ? PlaceRun<true> : PlaceRun<false>;
  WithPixelType(args.type, args.depth / planes, [&](auto element, auto channels) {
    using T = decltype(element);
    using Blocks = AlignedVector<WeightedBlock>;
    ForEachRun<Blocks>(args, context, vectors, [&](Run run, Blocks& placed) {
      placed.resize((vectors + 1) * blocks);
      place(args, run, sizeof(T) * channels, placed.data());
      const Range reach = planes > 1 ? ReachOf(placed.data(), run.vectors() * blocks) : Range{};
      run.begin -= run.image * points, run.end -= run.image * points;
      for (int64_t plane = run.image * planes; plane < (run.image + 1) * planes; ++plane) {
        const T* const map = static_cast<const T*>(args.maps[0]) + plane * area * channels;
        const char* const next = reinterpret_cast<const char*>(map + area * channels);
        SumRun<T, channels>(placed.data(), blocks, run, map,
                            static_cast<T*>(args.sums) + plane * points * channels,
                            {next + reach.begin, next + reach.end});
      }
    });
  });
}

void FewChannelsPointGradient(ThisIsa, const PointArgs& args, Context& context) {
  decltype(&Dots<float, 1>) dots_of = nullptr;
  WithPixelType(args.type, args.depth,
                [&](auto element, auto channels) { dots_of = Dots<decltype(element), channels>; });
  const auto gradient = args.given.rule.is_bicubic() ? GradientOfRun<true> : GradientOfRun<false>;
  ForEachRun<int>(args, context, 64, [&](Run run, int) { gradient(args, run, dots_of); });
}

}  // namespace roi
