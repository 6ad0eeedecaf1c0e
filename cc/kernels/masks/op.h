// The arguments of the kernels that crop the masks of whole images to boxes, and paste them back.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/geometry/region.h"
#include "cc/kernels/common/op.h"
#include "cc/kernels/masks/pasting.h"

namespace roi {

struct CropArgs {
  RegionLayout layout;  // Its images are the masks of one image.
  DType type;
  int64_t box_count, boxes_per_image;
  const void* masks;
  const float* boxes;
  const int64_t* indices;
  float* crops;

  ROI_HD Size image_size() const { return layout.levels[0].size; }

  ROI_HD Region<SampledAxis<float>> RegionOf(int64_t box) const {
    // Here every negative index is padding, as match_boxes gives -2 too.
    return Locate<SampledAxis<float>>(layout, boxes + box * 4, Max<int64_t>(indices[box], -1));
  }

  // The mask that a box reads. The box must be live.
  template <typename T>
  ROI_HD const T* MaskOf(int64_t box) const {
    const int64_t mask = box / boxes_per_image * layout.images + indices[box];
    return static_cast<const T*>(masks) + mask * image_size().area();
  }
};

// A bool as it lies in memory. Any byte but 0 is true, as in NumPy: Pillow's true is 255.
struct MaskBool {
  uint8_t byte;
};

ROI_HD float ValueOf(MaskBool pixel) { return Min<uint8_t>(pixel.byte, 1); }
template <typename T>
ROI_HD float ValueOf(T pixel) {
  return ToReal(pixel);
}

// Calls `body` with a value of the type that a mask to crop is read as.
template <typename Body>
void WithMaskType(DType type, Body body) {
  if (type == DType::kBool) return body(MaskBool{});
  if (type == DType::kUInt8) return body(uint8_t{});
  WithFeatureType(type, body);
}

struct PasteArgs {
  DType type;
  bool has_threshold;
  double threshold;
  int64_t count;
  Size mask_size, image_size;
  const void *masks, *boxes;
  void* pasted;

  template <typename T>
  ROI_HD PastedMask<T> At(int64_t box) const {
    return {static_cast<const T*>(masks) + box * mask_size.area(), mask_size,
            static_cast<const RealOf<T>*>(boxes) + box * 4};
  }
};

// Turns a value into a pixel of the result. A pixel that the mask does not reach is 0 or false,
// whatever the threshold.
template <typename T, bool has_threshold>
struct PixelRule {
  using Mask = T;
  using Pixel = std::conditional_t<has_threshold, bool, T>;

  RealOf<T> threshold;

  ROI_HD Pixel operator()(RealOf<T> value) const {
    if constexpr (has_threshold) {
      return Flushed(value) >= Flushed(threshold);
    } else {
      return FromReal<T>(value);
    }
  }
};

template <typename Body>
void WithPixelRule(const PasteArgs& args, Body body) {
  WithFeatureType(args.type, [&](auto element) {
    using T = decltype(element);
    args.has_threshold ? body(PixelRule<T, true>{RealOf<T>(args.threshold)})
                       : body(PixelRule<T, false>{});
  });
}

ROI_KERNEL(CropMasks, CropArgs);
ROI_KERNEL(PasteMasks, PasteArgs);

}  // namespace roi
