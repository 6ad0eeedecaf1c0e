// Orders rotated boxes for the cache, and finds the items that add to one head of one image.
#include "cc/kernels/sampling/work_list.h"

#include <algorithm>
#include <tuple>

namespace roi {
namespace {

constexpr double kPlacingCost = 16;  // Of a point, in channels read.
constexpr int kStripRows = 16;

}  // namespace

WorkList::WorkList(const PointArgs& args)
    : args_(args),
      count_(args.is_rotated() ? args.rotated.box_count : args.rows),
      item_cost_(args.heads.value() * (args.depth + kPlacingCost) * Max(args.given.count, 1)) {
  if (args.is_rotated()) args.type == DType::kFloat64 ? SortBoxes<double>() : SortBoxes<float>();
}

template <typename Real>
void WorkList::SortBoxes() {
  std::vector<std::tuple<int64_t, int, int, int, int64_t>> keys(count_);
  const double bins = args_.rotated.across.value() * args_.rotated.down.value();
  double points = 0;
  for (int64_t box = 0; box < count_; ++box) {
    const RotatedRegion<Real>& region = args_.rotated.RegionOf<Real>(box);
    const int64_t image = region.state == BoxState::kLive ? region.image : -1;
    keys[box] = {image, region.level, int(region.y) / kStripRows, int(region.x), box};
    points += bins * Max(double(region.rows.samples) * region.columns.samples, 1.0);
  }
  item_cost_ *= points / Max<int64_t>(count_, 1);
  std::sort(keys.begin(), keys.end());
  for (const auto& key : keys) {
    images_.push_back(std::get<0>(key));
    boxes_.push_back(std::get<4>(key));
  }
}

SumBlock WorkList::OfHead(int64_t image, int64_t head) const {
  if (!args_.is_rotated()) {
    const int64_t each = args_.given.rows_per_image.value();
    return {image * each, (image + 1) * each, head, head + 1};
  }
  const auto [begin, end] = std::equal_range(images_.begin(), images_.end(), image);
  return Items(begin - images_.begin(), end - images_.begin());
}

}  // namespace roi
