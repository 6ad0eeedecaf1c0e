#include <utility>

#include "cc/kernels/cuda/launch.h"
#include "cc/kernels/nms/op.h"

namespace roi {
namespace {

// Sorts each image's boxes by score, into scratch. A box that does not pass gets -inf, which no
// passing one has. The order is total, so each thread can work out its box's place on its own:
// by counting within a short run, and then by a search in the run that it merges with.
template <typename Score>
const Candidate<Score>* Rank(const NmsArgs& args, Context& context) {
  constexpr int64_t kFirstRun = 128;
  const int64_t count = args.boxes.count, total = args.images * count;
  Candidate<Score>* from = context.Scratch<Candidate<Score>>(total);
  Candidate<Score>* to = context.Scratch<Candidate<Score>>(total);
  ForEachItem(context, total, [=] __device__(int64_t item) {
    const int box = item % count;
    const auto candidate = [&](int index) {
      const Candidate<Score> given{static_cast<const Score*>(args.scores)[item - box + index],
                                   index};
      return given.Passes(args) ? given : Candidate<Score>{-INFINITY, index};
    };
    const Candidate<Score> mine = candidate(box);
    const int begin = box - box % kFirstRun, end = Min(begin + kFirstRun, count);
    int place = begin;
    for (int other = begin; other < end; ++other) place += candidate(other).GoesBefore(mine);
    from[item - box + place] = mine;
  });
  for (int64_t run = kFirstRun; run < count; run *= 2, std::swap(from, to)) {
    ForEachItem(context, total, [=] __device__(int64_t item) {
      const int64_t at = item % count, begin = at - at % run, other = begin ^ run;
      const Candidate<Score> mine = from[item];
      const int64_t before = FirstWhere(Clamp<int64_t>(count - other, 0, run), [&](int64_t i) {
        return mine.GoesBefore(from[item - at + other + i]);
      });
      to[item - at + Min(begin, other) + (at - begin) + before] = mine;
    });
  }
  return from;
}

template <typename Real>
struct ClassedBox {
  Box<Real> box;
  int64_t label;

  __device__ bool Suppresses(const ClassedBox& later, Real threshold) const {
    return (label == later.label) & (Overlap(later.box, box) > threshold);
  }
};

constexpr int kRound = 32;  // Candidates that are settled together: the bits of a word.
constexpr int kSlices = kThreads / kRound;

// A block has one image. In each round its threads compare the next candidates with the kept boxes
// and with one another. Settling them in order then takes only a few steps on bits.
template <typename Real, typename Score>
__device__ void SuppressInImage(const NmsArgs& args, int64_t image, const Candidate<Score>* ranked,
                                ClassedBox<Real>* kept) {
  __shared__ ClassedBox<Real> entries[kRound];
  __shared__ unsigned suppressors[kRound];  // Earlier candidates of the round.
  __shared__ unsigned dropped;
  const int thread = threadIdx.x, slot = thread % kRound, slice = thread / kRound;
  const Real threshold = args.iou_threshold;
  int32_t* indices = args.indices + image * args.max_output_size;
  int count = 0;
  for (int64_t first = 0;
       first < args.boxes.count && count < args.max_output_size && ranked[first].score > -INFINITY;
       first += kRound) {
    const bool exists = first + slot < args.boxes.count && ranked[first + slot].score > -INFINITY;
    const int index = exists ? ranked[first + slot].box : 0;
    const ClassedBox<Real> mine = {ReadBox(args.boxes.At<Real>(image, index)),
                                   args.ClassOf(image, index)};
    if (slice == 0) entries[slot] = mine;
    if (slice == 1) suppressors[slot] = 0;
    if (thread == 0) dropped = 0;
    __syncthreads();

    bool drop = !exists;
    for (int k = slice; k < count; k += kSlices) drop |= kept[k].Suppresses(mine, threshold);
    if (drop) atomicOr(&dropped, 1u << slot);
    for (int k = slice; k < slot; k += kSlices) {
      if (entries[k].Suppresses(mine, threshold)) atomicOr(&suppressors[slot], 1u << k);
    }
    __syncthreads();

    unsigned stays = ~dropped;
    ROI_UNROLL for (int k = 0; k < kRound; ++k) {
      if (suppressors[k] & stays) stays &= ~(1u << k);
    }
    const int place = count + __popc(stays & ((1u << slot) - 1));
    if (slice == 0 && (stays >> slot & 1) && place < args.max_output_size) {
      kept[place] = mine;
      indices[place] = index;
    }
    count = Min(count + __popc(stays), args.max_output_size);
    __syncthreads();
  }
  for (int k = count + thread; k < args.max_output_size; k += kThreads) indices[k] = -1;
  if (thread == 0) args.counts[image] = count;
}

template <typename Real, typename Score>
void Suppress(const NmsArgs& args, Context& context) {
  const Candidate<Score>* ranked = Rank<Score>(args, context);
  const int64_t most_kept = Min<int64_t>(args.boxes.count, args.max_output_size);
  ClassedBox<Real>* kept = context.Scratch<ClassedBox<Real>>(args.images * most_kept);
  ForEachTask(context, args.images, [=] __device__(int64_t image) {
    SuppressInImage(args, image, ranked + image * args.boxes.count, kept + image * most_kept);
  });
}

}  // namespace

void Nms(Cuda, const NmsArgs& args, Context& context) {
  WithBoxType(args.box_type, [&](auto real) {
    WithBoxType(args.score_type,
                [&](auto score) { Suppress<decltype(real), decltype(score)>(args, context); });
  });
}

}  // namespace roi
