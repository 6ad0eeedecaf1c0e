// Sorts the reads into the buckets that cuda_buckets.h describes.
#include "cc/kernels/sampling/cuda_buckets.h"

#ifdef __CUDACC__
#include <cub/device/device_radix_sort.cuh>
#endif

namespace roi {
namespace {

ROI_KERNEL_NAME(write_bucket_keys);
ROI_KERNEL_NAME(find_bucket_lists);

int BitsFor(int value) { return value == 0 ? 0 : 32 - __builtin_clz(value); }

// Bicubic padding may swap a read's rows or columns, or put both on one pixel. This moves the
// shares of corners k and k + `step` so that the first belongs to the lower pixel.
template <int step, typename Real>
__device__ __forceinline__ void PutInOrder(int first, int second, Shares<Real>& shares) {
  ROI_UNROLL for (int k = 0; k < 4; ++k) {
    if (k & step) continue;
    const Real a = shares.value[k], b = shares.value[k + step];
    shares.value[k] = first < second ? a : first > second ? b : a + b;
    shares.value[k + step] = first < second ? b : first > second ? a : +shares.kAbsent;
  }
}

// The keys of one head come before those of the next, so each plane's keys are together.
template <typename Real>
void WriteKeys(const PointArgs& args, const Buckets& to, int rows, int lists, Context& context) {
  constexpr int kResident = sizeof(Real) == 8 ? 2 : 4;
  ForEachItem<write_bucket_keys, kResident>(
      context, Max(to.count, lists), [=] __device__(int item) {
        if (item < lists) to.lists[item] = {};
        if (item >= to.count) return;
        int row = item;
        const int read = DivMod(row, to.reads.count), head = DivMod(row, to.heads);
        int64_t image;
        const Point<Real> point = to.reads.At<Real>(args, to.first_row + row, head, read, image);
        const Corners<Real> corners = args.CornersOf(point);
        Shares<Real> shares = Shares<Real>::Of(corners, point.weight);
        if (args.given.rule.is_bicubic()) {
          PutInOrder<2>(corners.Y(0), corners.Y(3), shares);
          PutInOrder<1>(corners.X(0), corners.X(3), shares);
        }
        shares.Store(static_cast<Shares<Real>*>(to.shares)[item].value);
        unsigned key = to.of_plane;
        if (corners.any()) {
          key = (unsigned(image - to.first_image) * to.heads.value() + head) << to.bits |
                to.BucketOf(point.level, Min(corners.Y(0), corners.Y(3)),
                            Min(corners.X(0), corners.X(3)));
        }
        const int place = (head * rows + row) * to.reads.count.value() + read;
        to.keys[0][place] = key, to.order[0][place] = item;
      });
}

// A list starts and ends where the key changes. A thread looks at four places.
void FindLists(const Buckets& sorted, Context& context) {
  ForEachItem<find_bucket_lists, 4>(context, CeilDiv(sorted.count, 4), [=] __device__(int item) {
    unsigned keys[6];
    ROI_UNROLL for (int k = 0; k < 6; ++k) {
      const int place = item * 4 + k - 1;
      keys[k] = Range{0, sorted.count}.Contains(place) ? LoadConstant(sorted.keys[0] + place)
                                                       : sorted.of_plane;
    }
    ROI_UNROLL for (int k = 1; k < 5; ++k) {
      if (!sorted.HasList(keys[k])) continue;
      if (keys[k] != keys[k - 1]) sorted.ListOf(keys[k]).begin = item * 4 + k - 1;
      if (keys[k] != keys[k + 1]) sorted.ListOf(keys[k]).end = item * 4 + k;
    }
  });
}

}  // namespace

Buckets::Buckets(const PointArgs& args, int64_t images, int64_t rows, Context& context)
    : reads(args), heads(args.heads.value()), count(rows * heads.value() * args.ReadsOfSum()) {
  for (int l = 0; l < args.level_count; ++l) {
    const Size size = args.sizes[l];
    levels[l] = {0, of_plane, SmallDivisor(size.height), SmallDivisor(size.width)};
    of_plane += (size.height + 1) * (size.width + 1);
  }
  bits = BitsFor(of_plane);
  shares = context.Scratch<char>(int64_t{count} * 4 * SizeOf(args.real_type()));
  for (unsigned*& buffer : keys) buffer = context.Scratch<unsigned>(count);
  for (int*& buffer : order) buffer = context.Scratch<int>(count + 3);  // It is read in fours.
  lists = context.Scratch<List>(images * heads.value() * of_plane);
}

void Buckets::Sort(const PointArgs& args, int images, int rows, Context& context) {
  const int planes = images * heads.value();
  count = rows * heads.value() * reads.count.value(), cells = 0;
  for (int l = 0; l < args.level_count; ++l) {
    levels[l].first_cell = cells;
    cells += planes * args.sizes[l].area();
  }
  WithBoxType(args.real_type(), [&](auto real) {
    WriteKeys<decltype(real)>(args, *this, rows, planes * of_plane, context);
  });
  if (count == 0) return;

  // Given points come plane by plane, so a stable sort by bucket alone keeps each list together.
  // But that scatters a plane's lists, which pays only if it spares one of the sort's passes.
  const int all_bits = bits + BitsFor(planes - 1);
  const bool by_bucket =
      !args.is_rotated() && args.depth >= 16 && CeilDiv(bits, 8) < CeilDiv(all_bits, 8);
  cub::DoubleBuffer<unsigned> both_keys(keys[0], keys[1]);
  cub::DoubleBuffer<int> both_orders(order[0], order[1]);
  size_t bytes = 0;
  const auto sort = [&](void* scratch) {
    CheckLaunch(cub::DeviceRadixSort::SortPairs(scratch, bytes, both_keys, both_orders, count, 0,
                                                by_bucket ? bits : all_bits,
                                                static_cast<cudaStream_t>(context.stream)));
  };
  sort(nullptr);  // This asks for the size of the scratch.
  if (bytes > sort_bytes) sort_scratch = context.Scratch<char>(sort_bytes = bytes);
  sort(sort_scratch);
  if (both_keys.selector) std::swap(keys[0], keys[1]), std::swap(order[0], order[1]);
  FindLists(*this, context);
}

}  // namespace roi
