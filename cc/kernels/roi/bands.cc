// Balances the rows of the maps' gradient among the CPU's threads.
#include "cc/kernels/roi/bands.h"

#include <algorithm>

#include "cc/kernels/common/cpu/parallel.h"

namespace roi {
namespace {

// A band should stay in the last-level cache from when it is cleared until its last box has added
// to it. Boxes come in the order of box_order.h, which keeps the part in use in the nearer caches.
constexpr int64_t kMostBandElements = 1 << 19;

// A box that straddles bands is prepared once for each, so they should not be needlessly thin.
// With few channels, preparing is most of the work.
int64_t MostBandsPerThread(int64_t channels) { return channels < 16 ? 1 : 4; }

}  // namespace

std::vector<Band> CutBands(const RoiArgs& args, const Context& context,
                           std::vector<BoxRows>& boxes) {
  const RegionLayout& layout = args.layout;
  const auto by_map = [](const BoxRows& a, const BoxRows& b) { return a.map < b.map; };
  if (!std::is_sorted(boxes.begin(), boxes.end(), by_map)) {
    std::stable_sort(boxes.begin(), boxes.end(), by_map);
  }
  double total_cost = 0;
  for (const BoxRows& box : boxes) total_cost += box.cost;
  const int64_t shares = Min(ShardCount(context, total_cost * (args.channels + 8)),
                             context.threads * MostBandsPerThread(args.channels));
  const double band_cost = total_cost / shares;

  std::vector<Band> bands;
  std::vector<float> cost_change;  // From the row before to this one.
  const BoxRows *next = boxes.data(), *const end = next + boxes.size();
  for (int level = 0; level < layout.level_count; ++level) {
    const Size size = layout.levels[level].size;
    if (size.area() == 0) continue;
    const int64_t most_rows = kMostBandElements / (size.width * args.map_channels());
    for (int64_t image = 0; image < layout.images; ++image) {
      const BoxRows* first = next;
      cost_change.assign(size.height + size_t{1}, 0);
      for (; next != end && next->map == level * layout.images + image; ++next) {
        cost_change[next->rows.begin] += next->cost / next->rows.size();
        cost_change[next->rows.end] -= next->cost / next->rows.size();
      }
      double row_cost = 0, cost = 0;
      for (int y = 0, top = 0; y < size.height; ++y) {
        row_cost += cost_change[y];
        cost += row_cost;
        if (y + 1 == size.height || y + 1 - top >= most_rows || (shares > 1 && cost > band_cost)) {
          bands.push_back({level, image, {top, y + 1}, first, next});
          top = y + 1;
          cost = 0;
        }
      }
    }
  }
  return bands;
}

}  // namespace roi
