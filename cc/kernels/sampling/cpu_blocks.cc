// Shares the sums among threads, in an order that keeps the pixels that they read in the cache.
//
// Sums usually go row by row, with all heads of a row together. But in an encoder, every pixel is
// a query that reads its surroundings, and the surroundings of eight heads overflow the L2 cache.
// There the sums go head by head. That needs a copy of the maps with a plane for each head, as
// runs of channels that lie a power of two apart would use only a few of the cache's sets.
#include "cc/kernels/sampling/cpu_blocks.h"

#include "cc/kernels/common/cpu/non_temporal.h"
#include "cc/kernels/common/cpu/parallel.h"

namespace roi {
inline namespace ROI_ISA {
namespace {

bool RepaysPlanes(const PointArgs& args) {
  constexpr double kLeastPointsOnAPixel = 4;
  const double elements_read = double(args.rows) * args.given.count * args.channels();
  return args.heads.value() > 1 && args.given.count > 1 &&
         elements_read > kLeastPointsOnAPixel * args.MapElements();
}

// Copies a level from `[N, H * W, heads, D]` to `[N, heads, H * W, D]`, and points the view there.
void CopyToPlanes(const PointArgs& args, int64_t area, MapViews::Level& view, Context& context) {
  const int64_t heads = args.heads.value(), bytes = view.head_bytes;
  const char* const from = reinterpret_cast<const char*>(view.origin);
  char* const planes = context.Scratch<char>(args.images * view.image_bytes);
  ParallelFor(context, args.images * area, args.channels(), [&](int64_t begin, int64_t end) {
    ForEachGroup(begin, end, area, [&](int64_t image, Range pixels) {
      for (int pixel = pixels.begin; pixel < pixels.end; ++pixel) {
        for (int64_t head = 0; head < heads; ++head) {
          memcpy(planes + ((image * heads + head) * area + pixel) * bytes,
                 from + ((image * area + pixel) * heads + head) * bytes, bytes);
        }
      }
    });
  });
  view.origin = reinterpret_cast<uintptr_t>(planes);
  view.pixel_bytes = bytes;
  view.head_bytes = area * bytes;
  view.prefetched_bytes = 0;
}

}  // namespace

void ForEachBlock(const PointArgs& args, Context& context,
                  const std::function<void(SumBlock, const MapViews&)>& use) {
  const AlignedVector<char> zeros(args.depth * SizeOf(args.type));
  MapViews views = MapViews::Of(args, zeros.data());
  const WorkList work(args);
  if (!RepaysPlanes(args)) {
    return ParallelFor(context, work.count(), work.item_cost(),
                       [&](int64_t begin, int64_t end) { use(work.Items(begin, end), views); });
  }
  for (int l = 0; l < args.level_count; ++l) {
    if (args.sizes[l].area() > 0)
      CopyToPlanes(args, args.sizes[l].area(), views.levels[l], context);
  }
  const int64_t heads = args.heads.value(), rows = args.rows;
  ParallelFor(context, heads * rows, work.item_cost() / heads, [&](int64_t begin, int64_t end) {
    for (int64_t head = begin / rows; head * rows < end; ++head) {
      use({Max<int64_t>(begin - head * rows, 0), Min(end - head * rows, rows), head, head + 1},
          views);
    }
  });
}

}  // namespace ROI_ISA
}  // namespace roi
