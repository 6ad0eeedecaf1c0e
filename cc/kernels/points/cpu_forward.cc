#include "cc/kernels/core/long_sum.h"
#include "cc/kernels/cpu/pack.h"
#include "cc/kernels/cpu/parallel.h"
#include "cc/kernels/points/taps.h"

namespace roi {
namespace {

template <typename T, typename Real = RealOf<T>>
class Summer {
 public:
  Summer(const PointArgs& args, bool streams)
      : sums_(static_cast<T*>(args.sums)), depth_(args.depth), streams_(streams) {}

  void operator()(const TapBatch<Real>& batch) {
    int begin = 0;
    for (int p = 0; p < batch.part_count; begin = batch.parts[p++].end) {
      const auto part = batch.parts[p];
      const bool is_whole = part.is_first & part.is_last;
      if (!is_whole) piece_.resize(depth_);
      T* const to = sums_ + part.sum * depth_;
      ForEachPack<Real, 8>({depth_}, [&](auto pack, int64_t c) {
        using Pack = decltype(pack);
        Pack sum = Pack::Fill(part.has_diverged ? NAN : 0);
        for (int tap = begin; tap < part.end; ++tap) {
          sum.AddScaled(batch.weights[tap], Pack::Load(batch.template Pixel<const T>(tap) + c));
        }
        is_whole ? sum.Store(to + c, streams_) : sum.Store(piece_.data() + c);
      });
      if (!is_whole) AddPiece(part, to);
    }
  }

 private:
  void AddPiece(typename TapBatch<Real>::Part part, T* to) {
    if (part.is_first) totals_.assign(depth_, {});
    for (int64_t c = 0; c < depth_; ++c) {
      totals_[c] += piece_[c];
      if (part.is_last) to[c] = FromReal<T>(totals_[c].total);
    }
  }

  T* const sums_;
  const int64_t depth_;
  const bool streams_;
  std::vector<Real> piece_;
  std::vector<Compensated<Real>> totals_;
};

template <typename T>
void Sum(const PointArgs& args, Context& context) {
  LevelView views[kMaxLevels];
  for (int l = 0; l < args.level_count; ++l) {
    const Size size = args.sizes[l];
    const int64_t pixel = args.channels() * sizeof(T);
    views[l] = {{0, size.height},
                reinterpret_cast<uintptr_t>(args.maps[l]),
                size.area() * pixel,
                size.width * pixel,
                pixel,
                int64_t(args.depth * sizeof(T))};
  }
  const bool streams = ShouldStream<T>(args.rows * args.channels(), args.depth, {args.sums});
  ParallelFor(context, args.rows, args.RowCost(), [&](int64_t begin, int64_t end) {
    ForEachTapBatch<RealOf<T>>(args, {begin, end, 0, args.heads.value()}, views,
                               Summer<T>(args, streams));
    FinishStreaming();
  });
}

}  // namespace

void SumAtPoints(ThisIsa, const PointArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) { Sum<decltype(element)>(args, context); });
}

}  // namespace roi
