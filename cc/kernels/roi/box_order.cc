// Sorts boxes by image, level and Morton (Z-order) code.
#include "cc/kernels/roi/box_order.h"

#include <algorithm>

namespace roi {
namespace {

constexpr int kGridBits = 8;

// The place of a point of the unit square along a Z curve.
uint64_t AlongCurve(double x, double y) {
  const auto spread = [](double share) {
    uint32_t bits = share > 0 ? Min(share, 0.999) * (1 << kGridBits) : 0;  // NaN gives 0.
    bits = (bits | bits << 4) & 0x0f0f;
    bits = (bits | bits << 2) & 0x3333;
    return (bits | bits << 1) & 0x5555;
  };
  return spread(y) << 1 | spread(x);
}

}  // namespace

std::vector<int64_t> OrderForCache(const RoiArgs& args) {
  // Sorting does not repay itself if the maps fit the cache anyway, or a box is little work.
  const int64_t element = SizeOf(args.type);
  if (args.layout.images * args.image_elements(0) * element < (1 << 20) ||
      args.channels * element < 64)
    return {};

  std::vector<std::pair<uint64_t, int64_t>> keyed(args.box_count);
  WithBoxType(args.box_type(), [&](auto real) {
    for (int64_t box = 0; box < args.box_count; ++box) {
      const auto* xyxy = static_cast<const decltype(real)*>(args.boxes) + box * 4;
      const int level = LevelOf(args.layout, xyxy);
      const Level& map = args.layout.levels[level];
      const double to_share = map.scale / 2 / Max(Max(map.size.height, map.size.width), 1);
      const uint64_t place =
          AlongCurve((xyxy[0] + xyxy[2]) * to_share, (xyxy[1] + xyxy[3]) * to_share);
      keyed[box] = {
          (uint64_t(args.batch_indices[box]) * kMaxLevels + level) << 2 * kGridBits | place, box};
    }
  });
  std::sort(keyed.begin(), keyed.end());
  std::vector<int64_t> order(args.box_count);
  for (int64_t i = 0; i < args.box_count; ++i) order[i] = keyed[i].second;
  return order;
}

}  // namespace roi
