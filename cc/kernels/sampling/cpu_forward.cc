// The inner loop of grid_sample, deformable attention, deformable convolution and rotated RoIAlign
// on the CPU: weighted sums of the pixels that a TapTable lists.
#include "cc/kernels/common/cpu/pack.h"
#include "cc/kernels/common/long_sum.h"
#include "cc/kernels/sampling/cpu_blocks.h"

namespace roi {
namespace {

template <typename T, typename Real = RealOf<T>, typename Result = ResultOf<T>>
class Summer {
 public:
  Summer(const PointArgs& args, bool non_temporal)
      : sums_(static_cast<Result*>(args.sums)), depth_(args.depth), non_temporal_(non_temporal) {}

  void operator()(const TapTable<Real>& table) {
    const bool is_whole = table.is_first & table.is_last, non_temporal = non_temporal_;
    const int taps = table.taps, size = table.batch->size;
    const int64_t depth = depth_;
    if (is_whole && HasFewChannels<T>(depth)) return SumChannelByChannel(table);
    if (!is_whole) pieces_.resize(size * depth);
    ForEachPack<T, 8, Visits::kAtLeastOnce>({depth}, [&](auto pack, int64_t c) {
      using Pack = decltype(pack);
      for (int lane = 0; lane < size; ++lane) {
        Pack sum = Pack::Fill(table.fill_values[lane]);
        for (int first = 0; first < taps; first += 4) {
          ROI_UNROLL for (int k = 0; k < 4; ++k) {
            const T* const pixel = table.template Pixel<const T>(first + k, lane);
            AddScaledFrom(sum, table.weights[first + k][lane], pixel + c);
          }
        }
        is_whole ? sum.Store(sums_ + table.batch->sums[lane] * depth + c, non_temporal)
                 : sum.Store(&pieces_[lane * depth + c]);
      }
    });
    if (!is_whole) AddPieces(table);
  }

 private:
  ROI_HD void SumChannelByChannel(const TapTable<Real>& table) const {
    const int taps = table.taps, size = table.batch->size;
    for (int64_t c = 0; c < depth_; ++c) {
      Vector<Real> sums = table.fill_values;
      for (int tap = 0; tap < taps; ++tap) {
        sums = MultiplyAdd(table.weights[tap], GatherChannel<T>(table.pixels[tap], c), sums);
      }
      for (int lane = 0; lane < size; ++lane) {
        sums_[table.batch->sums[lane] * depth_ + c] = FromReal<Result>(sums[lane]);
      }
    }
  }

  void AddPieces(const TapTable<Real>& table) {
    if (table.is_first) totals_.assign(pieces_.size(), {});
    for (size_t k = 0; k < pieces_.size(); ++k) totals_[k] += pieces_[k];
    for (int lane = 0; table.is_last && lane < table.batch->size; ++lane) {
      Result* const to = sums_ + table.batch->sums[lane] * depth_;
      for (int64_t c = 0; c < depth_; ++c)
        to[c] = FromReal<Result>(totals_[lane * depth_ + c].total);
    }
  }

  Result* const sums_;
  const int64_t depth_;
  const bool non_temporal_;
  std::vector<Real> pieces_;
  std::vector<Compensated<Real>> totals_;
};

template <typename T>
void Sum(const PointArgs& args, Context& context) {
  const bool non_temporal =
      ShouldBypassCache<ResultOf<T>>(args.rows * args.channels(), args.depth, {args.sums});
  ForEachBlock(args, context, [&](SumBlock block, const MapViews& views) {
    ForEachTapTable<RealOf<T>>(args, block, views, Summer<T>(args, non_temporal));
    FenceNonTemporalStores();
  });
}

template <typename Real, typename Bits>
void Copy(const PointArgs& args, Bits nan, Context& context) {
  const bool non_temporal =
      sizeof(Bits) <= 4 && ShouldBypassCache<Bits>(args.rows * args.depth, args.depth, {args.sums});
  const auto copy = [&, depth = args.depth](const TapTable<Real>& table) {
    // The rows of a batch follow one another, as grid_sample has one head.
    Bits* __restrict to = static_cast<Bits*>(args.sums) + table.batch->sums[0] * depth;
    for (int lane = 0, size = table.batch->size; lane < size; ++lane, to += depth) {
      const Bits* from = table.template Pixel<const Bits>(0, lane);
      if (table.fill_values[lane] != table.fill_values[lane]) {
        std::fill_n(to, depth, nan);
      } else if (non_temporal) {
        CopyNonTemporal(from, depth, to);
      } else if (depth > 4) {
        memcpy(to, from, depth * sizeof(Bits));
      } else {  // Too short to be worth a call.
        ROI_UNROLL for (int c = 0; c < 4; ++c) {
          if (c < depth) to[c] = from[c];
        }
      }
    }
  };
  ForEachBlock(args, context, [&](SumBlock block, const MapViews& views) {
    ForEachTapTable<Real>(args, block, views, copy);
    FenceNonTemporalStores();
  });
}

}  // namespace

void CopyNearest(ThisIsa, const PointArgs& args, Context& context) {
  WithNearestTypes(args.type,
                   [&](auto real, auto nan) { Copy<decltype(real)>(args, nan, context); });
}

void SumAtPoints(ThisIsa, const PointArgs& args, Context& context) {
  if (args.type == DType::kUInt8) return Sum<uint8_t>(args, context);
  WithFeatureType(args.type, [&](auto element) { Sum<decltype(element)>(args, context); });
}

}  // namespace roi
