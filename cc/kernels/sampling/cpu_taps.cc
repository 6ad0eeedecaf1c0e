// Fills TapTables, from given points or from the bins of rotated boxes.
#include "cc/kernels/sampling/cpu_taps.h"

namespace roi {
inline namespace ROI_ISA {
namespace {

template <typename Real>
class TableWriter {
 public:
  using Use = std::function<void(const TapTable<Real>&)>;

  TableWriter(const PointArgs& args, const MapViews& views, const Use& use)
      : args_(args),
        views_(views),
        use_(use),
        defers_(views.levels[0].prefetched_bytes > 0 && args.depth < 16) {}

  ROI_HD void Start(const SumBatch<Real>& batch, bool is_first = true) {
    TapTable<Real>& table = *current_;
    table.batch = defers_ ? &(batches_[current_ - tables_] = batch) : &batch;
    table.is_first = is_first;
    table.taps = table.reaching = 0;
    table.fill_values = Vector<Real>{};
  }

  template <Interpolation mode = Interpolation::kBilinear>
  ROI_HD void Add(const Point<Vector<Real>>& point) {
    if (current_->taps == TapTable<Real>::kMostTaps) {
      const SumBatch<Real>& batch = *current_->batch;
      Finish(/*is_last=*/false);
      Start(batch, /*is_first=*/false);
    }
    TapTable<Real>& table = *current_;
    const int width = args_.sizes[point.level].width, at = table.taps;
    auto corners =
        args_.CornersOf<mode == Interpolation::kBicubic>(point, views_.levels[point.level].rows);
    constexpr int kTaps = mode == Interpolation::kNearest ? 1 : 4;
    table.batch->template Locate<mode>(corners, views_, point.level, width, table.pixels + at);
    ROI_UNROLL for (int k = 0; k < kTaps; ++k) table.weights[at + k] =
        corners.Weight(k, point.weight);
    table.reaching |= LaneBits(corners.any());
    table.fill_values += point.fill_value();
    table.taps = at + kTaps;
  }

  // With few channels, a table takes less time than a cache miss. It then waits until the next is
  // ready, by when its pixels have been prefetched.
  ROI_HD void Finish(bool is_last = true) {
    current_->is_last = is_last;
    if (!defers_) return use_(*current_);
    Flush();
    waiting_ = current_;
    current_ = current_ == tables_ ? tables_ + 1 : tables_;
  }

  ROI_HD void Flush() {
    if (waiting_) use_(*waiting_);
  }

 private:
  const PointArgs& args_;
  const MapViews& views_;
  const Use& use_;
  const bool defers_;
  TapTable<Real> tables_[2];
  SumBatch<Real> batches_[2];
  TapTable<Real>*current_ = tables_, *waiting_ = nullptr;
};

// Lanes are bins. Each goes through its own samples that may be on the map, and then waits.
template <typename Real>
void AddSamples(const RotatedRegion<Real>& region, Vector<Real> is, Vector<Real> js, int bins,
                TableWriter<Real>& writer) {
  using V = Vector<Real>;
  struct Span {
    V first, end;

    int longest() const { return MaxOfLanes(end - first)[0]; }
  };
  const auto span_of = [&](int samples, auto of_lane) {
    if (!region.skips_off_map) return Span{V{}, Splat<V>(Real(samples))};
    Span span{};
    for (int lane = 0; lane < bins; ++lane) {
      const Range range = of_lane(lane);
      span.first[lane] = range.begin;
      span.end[lane] = range.end;
    }
    return span;
  };
  const Span ks = span_of(region.rows.samples, [&](int n) { return region.SampleRows(is[n]); });
  for (int k = 0, rows = ks.longest(); k < rows; ++k) {
    const V v = region.rows.Position(is, ks.first + Real(k));
    const Span ls = span_of(region.columns.samples, [&](int n) {
      return k < ks.end[n] - ks.first[n] ? region.SampleColumns(js[n], v[n]) : Range{};
    });
    for (int l = 0, columns = ls.longest(); l < columns; ++l) {
      Point<V> point = region.PointAt(v, region.columns.Position(js, ls.first + Real(l)));
      point.y = Real(l) < ls.end - ls.first ? point.y : Splat<V>(Real(-2));
      writer.Add(point);
    }
  }
}

template <typename Real>
void AddBox(const RotatedBins& rotated, int64_t box, TableWriter<Real>& writer) {
  using V = Vector<Real>;
  const RotatedRegion<Real>& region = rotated.RegionOf<Real>(box);
  const int bins = rotated.across.value() * rotated.down.value();
  SumBatch<Real> batch;
  batch.is_run = true;
  for (int first = 0; first < bins; first += batch.kSize) {
    batch.size = Min(bins - first, +batch.kSize);
    V is, js;
    for (int lane = 0; lane < batch.kSize; ++lane) {
      int64_t bin = Min(first + lane, bins - 1);
      batch.sums[lane] = box * bins + bin;
      batch.images[lane] = region.image;
      batch.heads[lane] = 0;
      js[lane] = DivMod(bin, rotated.across);
      is[lane] = bin;
    }
    writer.Start(batch);
    if (rotated.ShowsDiverged(region.state)) writer.Add({0, Splat<V>(NAN), V{}, V{}});
    AddSamples(region, is, js, batch.size, writer);
    writer.Finish();
  }
}

}  // namespace

template <typename Real>
void ForEachTapTable(const PointArgs& args, SumBlock block, const MapViews& views,
                     const std::function<void(const TapTable<Real>&)>& use) {
  TableWriter<Real> writer(args, views, use);
  if (args.is_rotated()) {
    for (int64_t k = block.begin; k < block.end; ++k) AddBox(args.rotated, block.boxes[k], writer);
    return writer.Flush();
  }
  GivenBatch<Real>::ForEach(args, block, [&](const GivenBatch<Real>& batch) {
    writer.Start(batch);
    args.given.ForEachPoint([&](int k, int level) {
      Point<Vector<Real>> point = batch.At(args, k, level);
      if (args.given.rule.is_nearest()) return writer.template Add<Interpolation::kNearest>(point);
      if (!args.given.rule.is_bicubic()) return writer.Add(point);
      for (; point.block < 4; ++point.block) writer.template Add<Interpolation::kBicubic>(point);
    });
    writer.Finish();
  });
  writer.Flush();
}

template void ForEachTapTable(const PointArgs&, SumBlock, const MapViews&,
                              const std::function<void(const TapTable<float>&)>&);
template void ForEachTapTable(const PointArgs&, SumBlock, const MapViews&,
                              const std::function<void(const TapTable<double>&)>&);

}  // namespace ROI_ISA

void PlaceRotatedBoxes(ThisIsa, const PlacementArgs& args, Context&) {
  WithBoxType(args.type, [&](auto real) {
    for (int64_t box = 0; box < args.box_count; ++box) args.Place<decltype(real)>(box);
  });
}

}  // namespace roi
