// Reads the attributes that place boxes and their bins on the maps.
#include "cc/kernels/roi/attrs.h"

#include "cc/kernels/common/error.h"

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

constexpr Convention kRoiPoolConvention = {Rounding::kAfterScaling, 1, 1, 0};

constexpr std::pair<const char*, Convention> kPsConventions[] = {
    {"chainercv", {Rounding::kNone, 0, 0.1, 0}},
    {"chainercv_0.9_gpu", {Rounding::kBeforeScaling, 0, 0.1, 0}},
    {"chainercv_0.9_cpu", {Rounding::kAfterScalingToEven, 0, 0.1, 0}},
    {"paddle", {Rounding::kBeforeScaling, 1, 0.1, 0}},
    {"torchvision", {Rounding::kAfterScaling, 0, 1, 1}},
};

Convention ReadConvention(const Attrs& attrs) {
  std::vector<const char*> names;
  for (const auto& [name, convention] : kPsConventions) names.push_back(name);
  return kPsConventions[attrs.Choice("convention", names)].second;
}

}  // namespace

RegionLayout ReadLayout(const Attrs& attrs, const Method& method) {
  const bool grouped = method.Is(Method::kPositionSensitive);
  RegionLayout layout{};
  layout.bins = attrs.Pair("output_size", 1, kMaxSide);
  layout.groups = grouped ? attrs.Pair("group_size", 1, kMaxSide) : Size{1, 1};
  layout.sampled = method.Is(Method::kSampled);
  if (layout.sampled) {
    layout.sampling = {attrs.Int("sampling_ratio", 0, kMaxSamplingRatio), attrs.Flag("aligned"),
                       /*least_length=*/grouped ? 0.1 : 1};
  } else {
    layout.convention = grouped ? ReadConvention(attrs) : kRoiPoolConvention;
  }
  layout.level_count = attrs.Int("levels", 1, method.Is(Method::kPyramid) ? kMaxLevels : 1);
  if (method.Is(Method::kPyramid)) {
    ReadPyramid(attrs, layout);
  } else {
    layout.levels[0].scale = ReadScale(attrs, "spatial_scale");
  }
  return layout;
}

}  // namespace roi
