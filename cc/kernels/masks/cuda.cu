// crop_masks and paste_masks in CUDA.
#include "cc/kernels/common/cuda/launch.h"
#include "cc/kernels/common/cuda/pack.h"
#include "cc/kernels/common/long_sum.h"
#include "cc/kernels/masks/op.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(crop_masks);
ROI_KERNEL_NAME(paste_masks);

// A thread has one bin.
template <typename T>
void Crop(const CropArgs& args, Context& context) {
  const Divisor across(args.layout.bins.width), down(args.layout.bins.height);
  ForEachItem<crop_masks>(
      context, args.box_count * args.layout.bins.area(), [=] __device__(int64_t item) {
        int64_t box = item;
        const int j = DivMod(box, across), i = DivMod(box, down);
        const auto region = args.RegionOf(box);
        if (region.state != BoxState::kLive) return void(args.crops[item] = region.fill_value());
        const T* mask = args.MaskOf<T>(box);
        const SampledBin<float> columns = region.columns[j];
        Compensated<float> sum;
        region.rows[i].ForEachTap([&](int y, float of_row) {
          const T* row = mask + y * args.image_size().width;
          columns.ForEachTap(
              [&](int x, float weight) { sum += of_row * weight * ValueOf(row[x]); });
        });
        args.crops[item] = sum.total;
      });
}

// One row of one pasted mask.
template <typename Rule>
class PastedRow {
 public:
  using Pixel = typename Rule::Pixel;

  __device__ PastedRow(const PasteArgs& args, Rule rule, int64_t box, int y)
      : mask_(args.At<T>(box)), rule_(rule), y_(mask_.has_area() ? mask_.rows.Position(y) : -1) {}

  __device__ bool Touches(Range pixels) const {
    return mask_.rows.Reaches(y_) && mask_.columns.Position(pixels.end - 1) > -1 &&
           mask_.columns.Position(pixels.begin) < mask_.columns.cells;
  }

  __device__ Pixel operator[](int pixel) const {
    if (!Touches({pixel, pixel + 1})) return Pixel{};
    const auto y = mask_.rows.PointAt(y_), x = mask_.rows.PointAt(mask_.columns.Position(pixel));
    return rule_(y.Blend(mask_.AlongRow(y.cell, x), mask_.AlongRow(y.cell + 1, x)));
  }

 private:
  using T = typename Rule::Mask;

  const PastedMask<T> mask_;
  const Rule rule_;
  const RealOf<T> y_;
};

// A thread has 16 bytes of the result. Most lie outside the box, and are one store.
template <typename Rule>
void Paste(const PasteArgs& args, Rule rule, Context& context) {
  using Pixel = typename Rule::Pixel;
  constexpr int kRun = 16 / sizeof(Pixel);
  const int64_t pixels = args.count * args.image_size.area();
  const Divisor width(args.image_size.width), height(args.image_size.height);
  const bool aligned = AreAligned({args.pasted});
  ForEachItem<paste_masks>(context, CeilDiv(pixels, kRun), [=] __device__(int64_t item) {
    Pixel* const out = static_cast<Pixel*>(args.pasted);
    const int64_t end = Min((item + 1) * kRun, pixels);
    for (int64_t at = item * kRun; at < end;) {
      int64_t box = at;
      const int x = DivMod(box, width), y = DivMod(box, height);
      const int count = Min(end - at, width.value() - x);
      const PastedRow<Rule> row(args, rule, box, y);
      if (aligned && count == kRun && !row.Touches({x, x + count})) {
        return Adjacent<Pixel, kRun>{}.Store(out + at);
      }
      ROI_ROLLED for (int k = 0; k < count; ++k) out[at++] = row[x + k];
    }
  });
}

}  // namespace

void CropMasks(Cuda, const CropArgs& args, Context& context) {
  WithMaskType(args.type, [&](auto element) { Crop<decltype(element)>(args, context); });
}

void PasteMasks(Cuda, const PasteArgs& args, Context& context) {
  WithPixelRule(args, [&](auto rule) { Paste(args, rule, context); });
}

}  // namespace roi
