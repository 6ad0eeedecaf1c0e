// The gradient of the maps, in CUDA. Each cell gathers from the lists of cuda_buckets.h.
//
// So that no thread walks a long list, those are first summed in parts: one for each chunk of 32
// places that a list meets, and then one for each group of 32 chunks that it fills.
//
// A list from place 1,000 to 2,059 thus has three parts: up to 1,023, a group, and 12 more places.
#include "cc/kernels/sampling/cuda_buckets.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(sum_chunks_of_lists);
ROI_KERNEL_NAME(sum_groups_of_chunks);
ROI_KERNEL_NAME(gather_map_gradient);

constexpr int kGroup = 32 * kChunk;

// A run of each head's channels, and its sums for each corner of each part of a long list.
template <typename C, typename T = typename C::T, typename Real = typename C::Real>
struct Slab {
  const T* upstream;  // From the slab's first channel on.
  int first_channel, depth;
  SmallDivisor packs;
  int chunks;
  Real* parts;

  // Two long lists may meet a chunk: one that holds its first place, and one that starts later.
  __device__ __forceinline__ int PartFrom(int place) const {
    return unsigned(place) / kChunk + (place % kChunk != 0 ? chunks : 0);
  }
  __device__ __forceinline__ int GroupFrom(int place) const {
    return 2 * chunks + unsigned(place) / kGroup;
  }
  __device__ __forceinline__ Real* SumsOf(int part, int corner, int pack) const {
    return parts + (int64_t{part * 4 + corner} * packs.value() + pack) * C::kCount;
  }

  __device__ __forceinline__ int ChannelsFrom(int pack) const {
    return depth - first_channel - pack * C::kCount;
  }
  __device__ __forceinline__ typename C::Sums Upstream(unsigned sum, int pack) const {
    const char* const first = reinterpret_cast<const char*>(upstream + pack * C::kCount);
    const uint64_t bytes = uint64_t{sum} * unsigned(depth * sizeof(T));  // One instruction.
    return C::Load(reinterpret_cast<const T*>(first + bytes), ChannelsFrom(pack));
  }

  __device__ __forceinline__ void AddLongList(List list, int corner, int pack,
                                              LongSum<typename C::Sums>& total) const {
    ROI_ROLLED for (int place = list.begin; place < list.end;) {
      typename C::Sums loaded[16 / C::kCount] = {};
      ROI_UNROLL for (auto& sums : loaded) {
        const bool is_group = place % kGroup == 0 && list.end - place >= kGroup;
        const Real* const from =
            SumsOf(is_group ? GroupFrom(place) : PartFrom(place), corner, pack);
        if (place < list.end) sums = C::Sums::Load(from);
        place = is_group ? place + kGroup : Min((place | (kChunk - 1)) + 1, list.end);
      }
      typename C::Sums sum{};
      ROI_UNROLL for (const auto& sums : loaded) sum = sum + sums;
      total.AddScaled(1, sum);
    }
  }
};

// A thread has one pack of one chunk.
template <typename C, typename Real = typename C::Real>
void SumChunks(const Buckets& sorted, const Slab<C>& slab, Context& context) {
  constexpr int kResident = C::kCount == 4 ? 3 : 2;
  const int items = CeilDiv(sorted.count, kChunk) * slab.packs.value();
  ForEachItem<sum_chunks_of_lists, kResident>(context, items, [=] __device__(int chunk) {
    const int pack = DivMod(chunk, slab.packs), begin = chunk * kChunk;
    const int end = Min(begin + kChunk, sorted.count);
    const unsigned first_key = sorted.keys[0][begin], last_key = sorted.keys[0][end - 1];
    List first{}, last{};
    if (sorted.HasList(first_key)) first = sorted.ListOf(first_key);
    if (sorted.HasList(last_key) && last_key != first_key) last = sorted.ListOf(last_key);
    if (!first.is_long() && !last.is_long()) return;
    const Range gap = {first.is_long() ? Min(first.end, end) : begin,
                       last.is_long() ? last.begin : end};

    typename C::Sums totals[4] = {};
    const auto finish_part = [&](int part) {
      ROI_UNROLL for (int corner = 0; corner < 4; ++corner) {
        totals[corner].Store(slab.SumsOf(part, corner, pack));
        totals[corner] = {};
      }
    };
    const auto* const order = reinterpret_cast<const Adjacent<int, 4>*>(sorted.order[0]);
    auto next = LoadConstant(order + begin / 4);
    ROI_ROLLED for (int place = begin; place < end; place += 4) {
      const auto reads = next;
      if (place + 4 < end) next = LoadConstant(order + unsigned(place + 4) / 4);
      bool counts[4];
      Shares<Real> shares[4];
      typename C::Sums upstream[4];
      ROI_UNROLL for (int k = 0; k < 4; ++k) {
        counts[k] = (place + k < gap.begin) | ((place + k >= gap.end) & (place + k < end));
        const int read = counts[k] ? reads.value[k] : 0;  // An idle load is cheaper than a branch.
        shares[k] = LoadConstant(static_cast<const Shares<Real>*>(sorted.shares) + read);
        upstream[k] = slab.Upstream(read / sorted.reads.count, pack);
      }
      ROI_UNROLL for (int k = 0; k < 4; ++k) {
        ROI_UNROLL for (int corner = 0; corner < 4; ++corner) {
          const Real share = shares[k].value[corner];
          if (counts[k] & Shares<Real>::IsPresent(share))
            totals[corner].AddScaled(share, upstream[k]);
        }
        if (place + k + 1 == gap.begin) finish_part(chunk);
      }
    }
    if (gap.end < end) finish_part(slab.PartFrom(gap.end));
  });
}

// A thread has one pack of one corner of a group.
template <typename C>
void SumGroups(const Buckets& sorted, const Slab<C>& slab, Context& context) {
  const int items = sorted.count / kGroup * 4 * slab.packs.value();
  ForEachItem<sum_groups_of_chunks, 4>(context, items, [=] __device__(int item) {
    const int pack = DivMod(item, slab.packs), corner = item % 4, begin = item / 4 * kGroup;
    const unsigned key = sorted.keys[0][begin];
    if (key != sorted.keys[0][begin + kGroup - 1] || !sorted.HasList(key)) return;
    typename C::Sums total{};
    const auto* from = slab.SumsOf(begin / kChunk, corner, pack);
    ROI_ROLLED for (int chunk = 0; chunk < kGroup / kChunk; chunk += 4) {
      ROI_UNROLL for (int k = 0; k < 4; ++k, from += 4 * slab.packs.value() * C::kCount) total =
          total + C::Sums::Load(from);
    }
    total.Store(slab.SumsOf(slab.GroupFrom(begin), corner, pack));
  });
}

// A cell and the lists of its four buckets. The short ones are walked as one, step by step.
struct Cell {
  int level = 0, place;  // In the level's map, counted in heads.
  const List* first;     // Of the bucket whose first corner the cell is.
  int row_length;
  int ends[4], shifts[4];  // Step s, of a corner k with s < ends[k], is at place s + shifts[k].
  unsigned long_lists = 0;

  __device__ __forceinline__ Cell(const PointArgs& args, const Buckets& sorted, int cell) {
    ROI_ROLLED for (int l = 1; l < args.level_count; ++l) level +=
        cell >= sorted.levels[l].first_cell;
    const Buckets::Level& map = sorted.levels[level];
    cell -= map.first_cell;
    const int x = DivMod(cell, map.width), y = DivMod(cell, map.height);
    first = sorted.lists + (cell * sorted.of_plane + sorted.BucketOf(level, y, x));
    row_length = map.width.value() + 1;
    const int head = DivMod(cell, sorted.heads);
    place = ((cell * map.height.value() + y) * map.width.value() + x) * sorted.heads.value() + head;
    int steps = 0;
    ROI_UNROLL for (int k = 0; k < 4; ++k) {
      const List list = k == 0 || !args.given.rule.is_nearest() ? ListOf(k) : List{};
      long_lists |= list.is_long() << k;
      shifts[k] = list.begin - steps;
      ends[k] = steps += list.is_long() ? 0 : list.size();
    }
  }

  __device__ __forceinline__ List ListOf(int k) const {
    return LoadConstant(first - (k >> 1) * row_length - (k & 1));
  }

  // The number of a step's share: four times its read, plus the corner. Past the end it is 0.
  __device__ __forceinline__ unsigned ShareAt(const Buckets& sorted, int step) const {
    int shift = shifts[0], corner = 0;
    ROI_UNROLL for (int k = 1; k < 4; ++k) {
      if (step >= ends[k - 1]) shift = shifts[k], corner = k;
    }
    return step < ends[3] ? unsigned(LoadConstant(sorted.order[0] + (step + shift))) * 4 + corner
                          : 0;
  }
};

// A thread has one pack of one cell, and takes several steps at once so that their loads overlap. A
// team of `members` has the same cell: each looks up one of the steps, and tells the others.
template <int members, typename C, typename T = typename C::T, typename Real = typename C::Real>
void Gather(const PointArgs& args, const Buckets& sorted, const Slab<C>& slab, Context& context) {
  // With fewer registers, nvcc would wait for the first of eight loads before it starts the last.
  constexpr int kResident = sizeof(T) == 8 ? 2 : sizeof(T) == 2 || members == 8 ? 3 : 4;
  const int items = sorted.cells * slab.packs.value(), tasks = CeilDiv(items, kThreads);
  ForEachTask<gather_map_gradient, kResident>(context, tasks, [=] __device__(int task) {
    constexpr int kSteps = members == 1 ? 4 : members, kOwn = kSteps / members;
    const int item = task * kThreads + threadIdx.x, member = threadIdx.x % members;
    int index = Min(item, items - 1);
    const int pack = DivMod(index, slab.packs);
    // The last levels go first, as they tend to have the longest lists.
    Cell cell(args, sorted, sorted.cells - 1 - index);
    unsigned next[kOwn];
    ROI_UNROLL for (int k = 0; k < kOwn; ++k) next[k] = cell.ShareAt(sorted, member + k);
    typename C::Sums total{};
    ROI_ROLLED for (int step = 0; __any_sync(kWholeWarp, step < cell.ends[3]); step += kSteps) {
      Real shares[kOwn];
      int sums[kOwn];
      ROI_UNROLL for (int k = 0; k < kOwn; ++k) {
        const Real* const share = static_cast<const Real*>(sorted.shares) + next[k];
        shares[k] = step + member + k < cell.ends[3] ? LoadConstant(share) : +Shares<Real>::kAbsent;
        sums[k] = int(next[k] / 4) / sorted.reads.count;
        next[k] = cell.ShareAt(sorted, step + kSteps + member + k);
      }
      typename C::Sums upstream[kSteps];
      ROI_UNROLL for (int k = 0; k < kSteps; ++k) {
        upstream[k] = slab.Upstream(FromMember<members>(sums[k % kOwn], k), pack);
      }
      ROI_UNROLL for (int k = 0; k < kSteps; ++k) {
        const Real share = FromMember<members>(shares[k % kOwn], k);
        if (Shares<Real>::IsPresent(share)) total.AddScaled(share, upstream[k]);
      }
    }
    if (item >= items) return;
    if (cell.long_lists != 0) {
      LongSum<typename C::Sums> rest;
      ROI_ROLLED for (int k = 0; k < 4; ++k) {
        if (cell.long_lists >> k & 1) slab.AddLongList(cell.ListOf(k), k, pack, rest);
      }
      total = total + rest.Total();
    }
    T* const map = static_cast<T*>(args.map_gradients[cell.level]) + slab.first_channel;
    C::Store(total, map + (int64_t{cell.place} * slab.depth + pack * C::kCount),
             slab.ChannelsFrom(pack));
  });
}

template <typename C>
void SumSlab(const PointArgs& args, const Buckets& sorted, const Slab<C>& slab, Context& context) {
  SumChunks(sorted, slab, context);
  SumGroups(sorted, slab, context);
  if constexpr (C::kIsWide) {
    // Teams of 8 pay only where a cell has more than 6 steps on average.
    const double steps = sorted.count * (args.given.rule.is_nearest() ? 1.0 : 4.0) / sorted.cells;
    if (slab.packs.value() % 8 == 0 && steps > 6) return Gather<8>(args, sorted, slab, context);
    if (slab.packs.value() % 4 == 0) return Gather<4>(args, sorted, slab, context);
  }
  Gather<1>(args, sorted, slab, context);
}

// The parts take a byte for each read and each channel of a slab. So sums of many reads get narrow
// slabs, which keeps the parts of the order of the inputs. A launch's items must also fit 32 bits.
int PacksOfSlab(const Buckets& sorted, int64_t images, int packs) {
  const int by_memory = Max(32 * packs / Max(sorted.reads.count.value(), 1) / 8 * 8, 8);
  const int64_t items =
      Max(images * sorted.heads.value() * sorted.of_plane, CeilDiv(sorted.count, kChunk));
  return Min<int64_t>(Min(packs, by_memory), kMaxSortedReads / items);
}

// Takes the batch in pieces of so many images and rows.
template <typename C, typename T = typename C::T>
void MapGradient(PointArgs args, int64_t images, int64_t rows, Context& context) {
  Buckets sorted(args, images, rows, context);
  const int packs = CeilDiv(args.depth, C::kCount), of_slab = PacksOfSlab(sorted, images, packs);
  const int chunks = CeilDiv(sorted.count, kChunk);
  const int64_t parts = 2 * chunks + sorted.count / kGroup;
  auto* const sums = context.Scratch<typename C::Real>(parts * 4 * of_slab * C::kCount);
  for (; sorted.first_image < args.images; sorted.first_image += images, sorted.first_row += rows) {
    images = Min(images, args.images - sorted.first_image);
    sorted.Sort(args, images, Min(rows, args.rows - sorted.first_row), context);
    const T* const upstream =
        static_cast<const T*>(args.upstream) + sorted.first_row * args.channels();
    for (int pack = 0; pack < packs; pack += of_slab) {
      const int first = pack * C::kCount, depth = args.depth;
      const SmallDivisor count(Min(of_slab, packs - pack));
      SumSlab<C>(args, sorted, {upstream + first, first, depth, count, chunks, sums}, context);
    }
    for (int l = 0; l < args.level_count; ++l) {
      const int64_t done = images * args.sizes[l].area() * args.channels();
      args.map_gradients[l] = static_cast<T*>(args.map_gradients[l]) + done;
    }
  }
}

}  // namespace

void PointMapGradient(Cuda, const PointArgs& given, Context& context) {
  const PointArgs args = Checked(given, context);
  // Rotated boxes come in any order, so they are sorted at once. roi/rotated.cc sees that they fit.
  int64_t images = args.images, rows = args.rows;
  while (!args.is_rotated() && images > 1 && !args.CanSort(images, rows, MostBlocks() * kThreads)) {
    images = CeilDiv(images, 2), rows = images * args.given.rows_per_image.value();
  }
  Require(args.CanSort(images, rows), "on a GPU, the gradient takes at most ", kMaxSortedReads,
          " points, and as many pixels times heads, for each image.");
  WithChannels(
      args, [&](auto channels) { MapGradient<decltype(channels)>(args, images, rows, context); });
}

}  // namespace roi
