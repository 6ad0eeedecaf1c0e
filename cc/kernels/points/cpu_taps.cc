#include "cc/kernels/points/cpu_taps.h"

namespace roi {
inline namespace ROI_ISA {
namespace {

template <typename Real>
class TableWriter {
 public:
  using Use = std::function<void(const TapTable<Real>&)>;

  TableWriter(const PointArgs& args, const MapViews& views, const Use& use)
      : args_(args), views_(views), use_(use) {}

  ROI_HD void Start(const SumBatch<Real>& batch) {
    table_.batch = &batch;
    Clear(/*is_first=*/true);
  }

  ROI_HD void Add(const Point<Vector<Real>>& point) {
    if (table_.taps == table_.kMostTaps) {
      use_(table_);
      Clear(/*is_first=*/false);
    }
    const int width = args_.sizes[point.level].width, at = table_.taps;
    const Corners<Vector<Real>> corners(point, views_.levels[point.level].rows, width);
    table_.batch->Locate(corners, views_, point.level, width, table_.pixels + at);
    ROI_UNROLL for (int k = 0; k < 4; ++k) table_.shares[at + k] = corners.Share(k, point.weight);
    table_.reaching |= LaneBits(corners.any());
    table_.fillers += point.filler();
    table_.taps = at + 4;
  }

  ROI_HD void Finish() {
    table_.is_last = true;
    use_(table_);
  }

 private:
  ROI_HD void Clear(bool is_first) {
    table_.is_first = is_first;
    table_.is_last = false;
    table_.taps = table_.reaching = 0;
    table_.fillers = Vector<Real>{};
  }

  const PointArgs& args_;
  const MapViews& views_;
  const Use& use_;
  TapTable<Real> table_;
};

}  // namespace

template <typename Real>
void ForEachTapTable(const PointArgs& args, SumBlock block, const MapViews& views,
                     const std::function<void(const TapTable<Real>&)>& use) {
  TableWriter<Real> writer(args, views, use);
  GivenBatch<Real>::ForEach(args, block, [&](const GivenBatch<Real>& batch) {
    writer.Start(batch);
    args.given.ForEachPoint([&](int k, int level) { writer.Add(batch.At(args, k, level)); });
    writer.Finish();
  });
}

template void ForEachTapTable(const PointArgs&, SumBlock, const MapViews&,
                              const std::function<void(const TapTable<float>&)>&);
template void ForEachTapTable(const PointArgs&, SumBlock, const MapViews&,
                              const std::function<void(const TapTable<double>&)>&);

}  // namespace ROI_ISA
}  // namespace roi
