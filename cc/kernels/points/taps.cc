#include "cc/kernels/points/taps.h"

#include "cc/kernels/core/long_sum.h"

namespace roi {

template <typename Real>
void ForEachTapBatch(const PointArgs& shared, SumBlock block, const LevelView* views,
                     const std::function<void(const TapBatch<Real>&)>& use) {
  constexpr int kRoom = TapBatch<Real>::kCapacity - kLongestPlainSum - 4;
  const PointArgs args = shared;  // No store can change a copy, so it need not be read again.
  TapBatch<Real> batch;
  memset(batch.pixels, 0, sizeof batch.pixels);
  int taps = 0, parts = 0;
  const auto hand_over = [&] {
    batch.part_count = parts;
    use(batch);
    taps = parts = 0;
  };

  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    for (int64_t head = block.first_head; head < block.end_head; ++head) {
      typename TapBatch<Real>::Part part{row * args.heads.value() + head, 0, false, true, false};
      int full = taps + kLongestPlainSum;
      args.ForEachPoint<Real>(row, head, [&](int64_t image, const Point<Real>& point) {
        const LevelView& view = views[point.level];
        const Corners<Real> corners(point, view.rows, args.sizes[point.level].width);
        const uintptr_t first = view.origin + image * view.image_stride + head * view.head_stride +
                                uintptr_t(corners.Y(0)) * view.row_stride +
                                uintptr_t(corners.X(0)) * view.pixel_stride;
        part.has_diverged |= point.has_diverged();
        ROI_UNROLL for (int k = 0; k < 4;
                        ++k) {  // No branch: the next tap overwrites a needless one.
          batch.pixels[taps] = first + k / 2 * view.row_stride + k % 2 * view.pixel_stride;
          batch.weights[taps] = corners.Share(k, point.weight);
          taps += corners.Has(k);
        }
        if (__builtin_expect(taps < full, 1)) return;
        part.end = taps;
        batch.parts[parts++] = part;
        part.is_first = false;
        hand_over();
        full = kLongestPlainSum;
      });
      part.end = taps;
      part.is_last = true;
      batch.parts[parts++] = part;
      if (Max(taps, parts) >= kRoom) hand_over();
    }
  }
  hand_over();
}

template void ForEachTapBatch(const PointArgs&, SumBlock, const LevelView*,
                              const std::function<void(const TapBatch<float>&)>&);
template void ForEachTapBatch(const PointArgs&, SumBlock, const LevelView*,
                              const std::function<void(const TapBatch<double>&)>&);

}  // namespace roi
