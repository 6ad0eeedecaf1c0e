// Ranks each image's candidates: those that pass the score threshold are selected, and only their
// indices are merge-sorted. The host never learns how many pass. It launches the merges that the
// worst case needs, and their threads find how much there is to do.
//
// A merge places every candidate on its own, by binary searches. Say that the runs hold the scores
// [9 4] [8 7] [6 1]. The 7 has one before it in its own run, one in the first and none in the last,
// so its place is 2.
//
// Few of a million candidates are ever looked at. So a long list is cut in two, and its tail is
// ranked only if the head does not fill the result. A sample suggests the cut, and any is right.
//
// CUB's sorts do not serve. They take their length from the host, and so would sort every score.
// The merge sort of CUB 3.0 also has a data race on sm_90 and later (NVIDIA/cccl issue 5297).
#pragma once

#include "cc/kernels/nms/cuda_soft.h"

namespace roi {

template <typename Score>
struct RankedList {
  const Score* scores;
  int* indices;  // [images, candidates], best first.
  int* counts;   // Of each image, how many pass.
  int64_t candidates;
  int* spare;              // As large as `indices`, for the merges.
  Candidate<Score>* cuts;  // Of each image, the last of its head. Null if the lists are not cut.

  __device__ Candidate<Score> At(int64_t image, int64_t rank) const {
    const int index = indices[image * candidates + rank];
    return {Flushed(scores[image * candidates + index]), index};
  }
};

namespace ranking {

ROI_KERNEL_NAME(find_ranking_cuts);
ROI_KERNEL_NAME(clear_ranking);
ROI_KERNEL_NAME(select_candidates);
ROI_KERNEL_NAME(sort_runs);
ROI_KERNEL_NAME(merge_runs);

constexpr int kRunsOfMerge = 4;

// Each thread takes the best of some `samples`, and the cut is the median of those. So the head has
// about one in `samples / ln 2` of the candidates.
template <typename Score>
void FindCuts(const NmsArgs& args, const RankedList<Score>& list, int samples, Context& context) {
  ForEachTask<find_ranking_cuts>(context, args.images, [=] __device__(int64_t image) {
    __shared__ Candidate<Score> bests[kThreads];
    const int thread = threadIdx.x;
    Candidate<Score> best{Decay<Score>::kOut, INT32_MAX};
    for (unsigned k = thread * samples, end = k + samples; k < end; ++k) {
      // Multiples of the golden ratio spread evenly, and follow no period of classes or anchors.
      const int index = uint64_t{k * 0x9e3779b9u} * args.candidates >> 32;
      const Candidate<Score> sample{Flushed(args.ScoresOf<Score>(image)[index]), index};
      if (sample.GoesBefore(best)) best = sample;
    }
    bests[thread] = best;
    __syncthreads();
    int place = 0;
    for (int k = 0; k < kThreads; ++k)
      place += k < thread ? !best.GoesBefore(bests[k]) : bests[k].GoesBefore(best);
    if (place == kThreads / 2) list.cuts[image] = best;
  });
}

// Lists the candidates that pass. Their order is left to chance, and changes no result.
template <typename Score>
void Select(const NmsArgs& args, const RankedList<Score>& list, bool of_tail, Context& context) {
  constexpr int kEach = 8, kOfBlock = kEach * kThreads;
  const Divisor blocks(CeilDiv(args.candidates, kOfBlock));
  ForEachItem<clear_ranking>(context, args.images,
                             [=] __device__(int64_t image) { list.counts[image] = 0; });
  ForEachTask<select_candidates>(
      context, args.images * blocks.value(), [=] __device__(int64_t image) {
        __shared__ int found, start;  // A block makes one atomic addition in global memory.
        const int64_t first = int64_t{DivMod(image, blocks)} * kOfBlock + threadIdx.x;
        const Score least = args.LeastScore<Score>();
        if (of_tail && args.counts[image] == args.most_kept) return;
        Candidate<Score> cut{Decay<Score>::kOut};
        if (list.cuts) cut = list.cuts[image];
        if (threadIdx.x == 0) found = 0;
        __syncthreads();
        unsigned passing = 0;
        ROI_UNROLL for (int k = 0; k < kEach; ++k) {
          const int64_t index = first + k * kThreads;
          if (index >= args.candidates) continue;
          const Score score = Flushed(args.ScoresOf<Score>(image)[index]);
          passing |= ((score > least) & (cut.GoesBefore({score, int(index)}) == of_tail)) << k;
        }
        const int place = passing ? atomicAdd(&found, __popc(passing)) : 0;
        __syncthreads();
        if (threadIdx.x == 0) start = found ? atomicAdd(&list.counts[image], found) : 0;
        __syncthreads();
        int* to = list.indices + image * list.candidates + start + place;
        for (; passing != 0; passing &= passing - 1)
          *to++ = first + (__ffs(passing) - 1) * kThreads;
      });
}

// Sorts runs of kThreads candidates in place. A thread counts those that go before its own.
template <typename Score>
void SortRuns(int64_t images, int64_t blocks, const RankedList<Score>& list, Context& context) {
  ForEachTask<sort_runs>(context, images * blocks, [=] __device__(int64_t image) {
    __shared__ Candidate<Score> run[kThreads];
    const int64_t block = DivMod(image, blocks), count = list.counts[image];
    const int thread = threadIdx.x;
    for (int64_t first = block * kThreads; first < count; first += blocks * kThreads) {
      const int size = Min<int64_t>(count - first, kThreads);
      if (thread < size) run[thread] = list.At(image, first + thread);
      __syncthreads();
      if (thread < size) {
        int place = 0;
        for (int k = 0; k < size; ++k) place += run[k].GoesBefore(run[thread]);
        list.indices[image * list.candidates + first + place] = run[thread].index;
      }
      __syncthreads();
    }
  });
}

// Merges each few sorted runs of `length` into one, in `spare`.
template <typename Score>
void MergeRuns(int64_t images, int64_t threads, const RankedList<Score>& list, int64_t length,
               Context& context) {
  ForEachItem<merge_runs>(context, images * threads, [=] __device__(int64_t image) {
    const int64_t thread = DivMod(image, threads), count = list.counts[image];
    for (int64_t rank = thread; rank < count; rank += threads) {
      const Candidate<Score> mine = list.At(image, rank);
      const int64_t own = rank & -length, first = rank & -(kRunsOfMerge * length);
      int64_t place = first + (rank - own);
      for (int64_t run = first; run < Min(first + kRunsOfMerge * length, count); run += length) {
        if (run == own) continue;
        place += FirstWhere(int(Min(count - run, length)),
                            [&](int k) { return mine.GoesBefore(list.At(image, run + k)); });
      }
      list.spare[image * list.candidates + place] = mine.index;
    }
  });
}

}  // namespace ranking

// Selects and sorts the heads of all images' lists, or their tails.
template <typename Score>
void Rank(const NmsArgs& args, RankedList<Score>& list, bool of_tail, Context& context) {
  const int64_t blocks =
      Min(CeilDiv(args.candidates, kThreads), CeilDiv(2 * kBlocksToFillDevice, args.images));
  ranking::Select(args, list, of_tail, context);
  ranking::SortRuns(args.images, blocks, list, context);
  for (int64_t length = kThreads; length < args.candidates; length *= ranking::kRunsOfMerge) {
    ranking::MergeRuns(args.images, blocks * kThreads, list, length, context);
    std::swap(list.indices, list.spare);
  }
}

// Ranks about the `wanted` best of each image, or more. It takes 8 bytes of scratch for each score.
template <typename Score>
RankedList<Score> RankHeads(const NmsArgs& args, int64_t wanted, Context& context) {
  const int64_t total = args.images * args.candidates, samples = args.candidates / (2 * wanted);
  RankedList<Score> list = {static_cast<const Score*>(args.scores), context.Scratch<int>(total),
                            context.Scratch<int>(args.images), args.candidates,
                            context.Scratch<int>(args.candidates > kThreads ? total : 0)};
  if (samples >= 4) {
    list.cuts = context.Scratch<Candidate<Score>>(args.images);
    ranking::FindCuts(args, list, samples, context);
  }
  Rank(args, list, /*of_tail=*/false, context);
  return list;
}

}  // namespace roi
