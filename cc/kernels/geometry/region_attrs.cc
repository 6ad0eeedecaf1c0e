#include "cc/kernels/geometry/region_attrs.h"

#include "cc/kernels/core/error.h"

namespace roi {
namespace {

// In levels. Rounding makes the side of (32.3, 32.3, 256.3, 256.3) a little less than 224.
constexpr double kLevelTolerance = 1e-6;

double ReadScale(const Attrs& attrs, const char* name) {
  return attrs.Real(name, 1 / kMaxScale, kMaxScale);
}

void ReadPyramid(const Attrs& attrs, RegionLayout& layout) {
  const std::vector<double> strides = attrs.Reals("strides", 1 / kMaxScale, kMaxScale);
  Require(strides.size() == size_t(layout.level_count), "strides must have one entry for each of ",
          "the ", layout.level_count, " maps, got [", attrs.Raw("strides"), "].");
  const double size = ReadScale(attrs, "canonical_size");
  const double stride = ReadScale(attrs, "canonical_stride");
  for (int l = 0; l < layout.level_count; ++l) {
    Require(l == 0 || strides[l] > strides[l - 1], "strides must rise, got [", attrs.Raw("strides"),
            "].");
    layout.levels[l].scale = 1 / strides[l];
    layout.levels[l].least_side = size * (strides[l] / stride) * std::exp2(-kLevelTolerance);
  }
}

}  // namespace

void ReadLevels(const Attrs& attrs, bool is_pyramid, RegionLayout& layout) {
  layout.level_count = attrs.Int("levels", 1, is_pyramid ? kMaxLevels : 1);
  if (is_pyramid) return ReadPyramid(attrs, layout);
  layout.levels[0].scale = ReadScale(attrs, "spatial_scale");
}

Sampling ReadSampling(const Attrs& attrs, double least_length) {
  return {attrs.Int("sampling_ratio", 0, kMaxSamplingRatio), attrs.Flag("aligned"), least_length};
}

}  // namespace roi
