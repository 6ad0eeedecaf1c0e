// crop_masks on the CPU.
//
// A mask has one channel, so vectors run along its rows: a row of bins first adds up its rows of
// pixels, and each bin then adds up its columns of that sum.
#include <algorithm>

#include "cc/kernels/common/cpu/non_temporal.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/common/long_sum.h"
#include "cc/kernels/masks/op.h"

namespace roi {
namespace {

// The rows of a box are short and far apart, so the hardware's prefetcher does not follow them.
constexpr int kRowsPrefetched = 8;

template <typename T>
void AddScaled(float weight, const T* __restrict row, int count, float* __restrict sums) {
  for (int i = 0; i < count; ++i) sums[i] += weight * ValueOf(row[i]);
}

class Cropper {
 public:
  explicit Cropper(const CropArgs& args) : args_(args), bins_(args.layout.bins.width) {}

  template <typename T>
  void Crop(int64_t box, Range bin_rows) {
    const auto region = args_.RegionOf(box);
    float* out = args_.crops + (box * args_.layout.bins.height + bin_rows.begin) * bins_.size();
    if (region.state != BoxState::kLive) {
      std::fill_n(out, bin_rows.size() * bins_.size(), region.fill_value());
      return;
    }
    const int width = args_.image_size().width, first = PlanColumns(region.columns);
    const T* mask = args_.MaskOf<T>(box);
    for (int i = bin_rows.begin; i < bin_rows.end; ++i) {
      int rows = 0;
      region.rows[i].ForEachTap([&](int y, float weight) {
        const int later = Min(y + kRowsPrefetched, args_.image_size().height - 1);
        // The 63 further bytes reach the last cache line of a row that starts within a line.
        Prefetch<0>(mask + later * width + first, column_sums_.size() + 63 / sizeof(T));
        AddScaled(weight, mask + y * width + first, column_sums_.size(), column_sums_.data());
        if (++rows % (kLongestPlainSum / 4) == 0) AddToBins();
      });
      AddToBins();
      for (Bin& bin : bins_) *out++ = std::exchange(bin.sum, 0);
    }
  }

 private:
  struct Tap {
    int column;
    float weight;
  };
  struct Bin {
    size_t end_of_taps;
    double sum;
  };

  // Returns the first pixel of the columns that are summed.
  int PlanColumns(const SampledAxis<float>& columns) {
    const Range reach = ReachOf(columns);
    // The compiler's loop is quickest on whole vectors of bytes.
    const int width = args_.image_size().width;
    const int size = Min<int64_t>(CeilDiv(reach.size(), kVectorBytes) * kVectorBytes, width);
    const int first = Min(reach.begin, width - size);
    column_sums_.assign(size, 0);
    taps_.clear();
    for (int j = 0; j < columns.bins; ++j) {
      columns[j].ForEachTap([&](int x, float weight) { taps_.push_back({x - first, weight}); });
      bins_[j].end_of_taps = taps_.size();
    }
    return first;
  }

  void AddToBins() {
    size_t k = 0;
    for (Bin& bin : bins_) {
      double sum = bin.sum;
      for (; k < bin.end_of_taps; ++k) sum += taps_[k].weight * column_sums_[taps_[k].column];
      bin.sum = sum;
    }
    std::fill(column_sums_.begin(), column_sums_.end(), 0);
  }

  const CropArgs& args_;
  std::vector<Bin> bins_;
  std::vector<Tap> taps_;
  std::vector<float> column_sums_;
};

}  // namespace

void CropMasks(ThisIsa, const CropArgs& args, Context& context) {
  const int64_t height = args.layout.bins.height;
  const double cost = args.image_size().area() / (32.0 * height) + 8 * args.layout.bins.width;
  WithMaskType(args.type, [&](auto element) {
    ParallelFor(context, args.box_count * height, cost, [&](int64_t begin, int64_t end) {
      Cropper cropper(args);
      ForEachGroup(begin, end, height,
                   [&](int64_t box, Range rows) { cropper.Crop<decltype(element)>(box, rows); });
    });
  });
}

}  // namespace roi
