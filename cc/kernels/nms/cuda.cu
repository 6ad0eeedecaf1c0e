// Hard NMS in CUDA, with bit masks of which box suppresses which.
//
// The ranked boxes are taken a round at a time, in two launches. In the first, the whole grid
// compares the round's candidates with the kept boxes and with one another, and leaves a bit for
// each pair. In the second, a block for each image follows the bits in order, a word at a time.
//
// Say that A suppresses B, B suppresses C, and a box of an earlier round suppresses D. The first
// launch marks D as dropped, and gives B the mask {A} and C the mask {B}. The second starts from
// {A, B, C}, drops B as A is in the set, and so keeps C.
//
// The host cannot know when a result is full. It launches rounds for several times the candidates
// that a result has room for, and leaves any others to the last launch, which stops once it can.
#include "cc/kernels/nms/cuda_rank.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(settle_rounds);
ROI_KERNEL_NAME(clear_rounds);
ROI_KERNEL_NAME(compare_round);
ROI_KERNEL_NAME(pad_results);

using Word = unsigned long long;
constexpr int kWordBits = 64;
constexpr int kRound = 2048;
constexpr int kRoundWords = kRound / kWordBits;
constexpr int kCandidatesOfThread = kRound / kThreads;

ROI_HD Word Bit(int position) { return Word{1} << position % kWordBits; }

template <typename B, typename Real = typename B::Real>
struct ClassedBox {
  B box;
  int64_t label;

  __device__ bool Suppresses(const ClassedBox& later, Real threshold) const {
    // Most pairs are apart, and need no division.
    return (label == later.label) & (SharedAtMost(box, later.box) > 0) &&
           roi::Suppresses(Overlap(box, later.box), threshold);
  }
};

// One round of one image.
template <typename B, typename Score, typename Real = typename B::Real>
struct Round {
  const NmsArgs& args;
  int64_t image;
  int size;  // Not above 0 once the candidates that pass have run out.
  const RankedList<Score>& list;
  int64_t first_rank;
  ClassedBox<B>* kept;
  Word* dropped;  // A bit for each candidate that a box of an earlier round suppresses.
  Word* masks;    // [word, candidate]: the earlier candidates of a word that would suppress it.
  int* kept_of_class;  // Null unless `max_per_class` limits anything.

  __device__ bool Has(int candidate) const { return candidate < size; }
  __device__ Candidate<Score> Ranked(int candidate) const {
    return list.At(image, first_rank + candidate);
  }
  __device__ bool Needed(int candidate) const {
    return args.counts[image] < args.most_kept && Has(candidate);
  }
  __device__ ClassedBox<B> BoxOf(int candidate) const {
    const int index = Ranked(candidate).index;
    return {ReadCandidate<B>(args, image, index), args.ClassOf(image, index)};
  }
};

// The scratch of all images.
template <typename B, typename Score, typename Real = typename B::Real>
struct Rounds {
  int longest, words;
  RankedList<Score> ranked;
  ClassedBox<B>* kept;
  Word *dropped, *masks;
  int* kept_of_class;

  Rounds(const NmsArgs& args, int64_t wanted, Context& context)
      : longest(Min<int64_t>(args.candidates, kRound)),
        words(CeilDiv(longest, kWordBits)),
        ranked(RankHeads<Score>(args, wanted, context)),
        kept(context.Scratch<ClassedBox<B>>(args.images * args.most_kept)),
        dropped(context.Scratch<Word>(args.images * words)),
        masks(context.Scratch<Word>(args.images * words * longest)),
        kept_of_class(args.max_per_class < args.most_kept
                          ? context.Scratch<int>(args.images * args.classes)
                          : nullptr) {}

  __device__ Round<B, Score> At(const NmsArgs& args, int64_t image, int64_t first) const {
    return {args,
            image,
            int(Min<int64_t>(ranked.counts[image] - first, kRound)),
            ranked,
            first,
            kept + image * args.most_kept,
            dropped + image * words,
            masks + image * words * longest,
            kept_of_class ? kept_of_class + image * args.classes : nullptr};
  }
};

// Which of `count` boxes suppress this thread's. The block passes them through shared memory.
template <typename B, typename Read, typename Real = typename B::Real>
__device__ Word SuppressorsAmong(int count, Read read, const ClassedBox<B>& mine, Real threshold) {
  __shared__ ClassedBox<B> others[kWordBits];
  if (int(threadIdx.x) < count) others[threadIdx.x] = read(threadIdx.x);
  __syncthreads();
  Word found = 0;
  for (int k = 0; k < count; ++k) found |= Word{others[k].Suppresses(mine, threshold)} << k;
  __syncthreads();
  return found;
}

// A thread has one candidate. `part` names a word of the round, or else one of `slices` of the
// kept.
template <typename B, typename Score, typename Real = typename B::Real>
__device__ void Compare(const Round<B, Score>& round, int first, int part, int words, int slices) {
  const int candidate = first + threadIdx.x, begin = part * kWordBits;
  const bool among_kept = part >= words;
  if (!round.Needed(first) || (!among_kept && begin >= Min(first + kThreads, round.size))) return;
  const bool exists = round.Has(candidate);
  const ClassedBox<B> mine = exists ? round.BoxOf(candidate) : ClassedBox<B>{};
  const Real threshold = round.args.template IouThreshold<Real>();
  if (!among_kept) {
    const auto read = [&](int k) { return round.BoxOf(begin + k); };
    Word found = SuppressorsAmong(Min(round.size - begin, +kWordBits), read, mine, threshold);
    if (!exists || candidate < begin) return;
    if (candidate < begin + kWordBits) found &= Bit(candidate) - 1;
    round.masks[part * round.size + candidate] = found;
    return;
  }
  const int kept = round.args.counts[round.image];
  Word found = 0;
  for (int at = (part - words) * kWordBits; at < kept; at += slices * kWordBits) {
    const auto read = [&](int k) { return round.kept[at + k]; };
    found |= SuppressorsAmong(Min(kept - at, +kWordBits), read, mine, threshold);
  }
  if (found) atomicOr(&round.dropped[candidate / kWordBits], Bit(candidate));
}

// What a block knows of a round as it settles it.
struct Settlement {
  Word dropped[kRoundWords];
  Word contested[kRoundWords];  // Candidates that one of their own word would suppress.
  Word own_word_masks[kRound];
  Word kept[kRoundWords];
  int places[kRoundWords];  // In the result, of each word's first kept box.

  // The candidates of a word that are kept, once all earlier words have had their effect. Only
  // contested candidates take a step.
  __device__ Word Survivors(int word) const {
    Word alive = ~dropped[word];
    for (Word left = contested[word] & alive; left != 0; left &= left - 1) {
      const int k = __ffsll(left) - 1;
      if (own_word_masks[word * kWordBits + k] & alive) alive &= ~Bit(k);
    }
    return alive;
  }
};

// Those of a word's survivors for which their class has quota left. Any box that the others would
// have suppressed is of their class, and so is out too.
template <typename B, typename Score, typename Real = typename B::Real>
__device__ Word WithinQuota(const Round<B, Score>& round, int word, Word survivors) {
  __shared__ int labels[kWordBits];
  __shared__ Word admitted;
  const int thread = threadIdx.x;
  bool survives = thread < kWordBits && (survivors & Bit(thread));
  const int label =
      survives ? round.Ranked(word * kWordBits + thread).index % round.args.classes : -1;
  if (thread < kWordBits) labels[thread] = label;
  if (thread == 0) admitted = 0;
  __syncthreads();
  if (survives) {
    int earlier = round.kept_of_class[label];
    for (int k = 0; k < thread; ++k) earlier += labels[k] == label;
    survives = earlier < round.args.max_per_class;
  }
  if (survives) atomicOr(&admitted, Bit(thread));
  __syncthreads();
  if (survives) atomicAdd(&round.kept_of_class[label], 1);
  return admitted;
}

template <typename B, typename Score, typename Real = typename B::Real>
__device__ void Settle(const Round<B, Score>& round) {
  __shared__ Settlement state;
  const NmsArgs& args = round.args;
  const int thread = threadIdx.x, words = CeilDiv(round.size, kWordBits);
  int count = args.counts[round.image];
  if (thread < words) {
    state.dropped[thread] = round.dropped[thread];
    round.dropped[thread] = state.contested[thread] = state.kept[thread] = 0;
  }
  __syncthreads();

  const auto candidate_of = [&](int k) { return k * kThreads + thread; };
  const auto mark = [&](Word* bits, int at) { atomicOr(&bits[at / kWordBits], Bit(at)); };
  unsigned open = 0;  // A bit for each of this thread's candidates that may yet be kept.
  ROI_UNROLL for (int k = 0; k < kCandidatesOfThread; ++k) {
    const int candidate = candidate_of(k), word = candidate / kWordBits;
    if (round.Has(candidate)) {
      open |= 1u << k;
      state.own_word_masks[candidate] = round.masks[word * round.size + candidate];
      if (state.own_word_masks[candidate]) mark(state.contested, candidate);
    } else if (word < words) {
      mark(state.dropped, candidate);
    }
  }

  for (int word = 0; word < words && count < args.most_kept; ++word) {
    Word masks[kCandidatesOfThread];  // Loaded first, to overlap with the wait.
    ROI_UNROLL for (int k = 0; k < kCandidatesOfThread; ++k) {
      const bool later = (open >> k & 1) && candidate_of(k) / kWordBits > word;
      masks[k] = later ? round.masks[word * round.size + candidate_of(k)] : 0;
    }
    __syncthreads();
    Word survivors = state.Survivors(word);
    if (round.kept_of_class && survivors) survivors = WithinQuota(round, word, survivors);
    if (thread == 0) {
      state.kept[word] = survivors;
      state.places[word] = count;
    }
    count += __popcll(survivors);
    ROI_UNROLL for (int k = 0; k < kCandidatesOfThread; ++k) {
      if (!(masks[k] & survivors)) continue;
      open &= ~(1u << k);
      mark(state.dropped, candidate_of(k));
    }
  }
  __syncthreads();

  for (int candidate = thread; candidate < round.size; candidate += kThreads) {
    const Word kept = state.kept[candidate / kWordBits];
    if (!(kept & Bit(candidate))) continue;
    const int place = state.places[candidate / kWordBits] + __popcll(kept & (Bit(candidate) - 1));
    if (place >= args.most_kept) break;
    round.kept[place] = round.BoxOf(candidate);
    args.Write(round.image, place, round.Ranked(candidate));
  }
  if (thread == 0) args.counts[round.image] = Min(count, args.most_kept);
}

// Settles the rounds from `first` on. The block compares all but that at `compared` itself.
template <typename B, typename Score, typename Real = typename B::Real>
__device__ void SettleUpTo(const NmsArgs& args, const Rounds<B, Score>& rounds, int64_t image,
                           int64_t first, int64_t end, int64_t compared) {
  for (int64_t at = first; at < end; at += kRound) {
    const Round<B, Score> round = rounds.At(args, image, at);
    if (!round.Needed(0)) return;
    const int words = CeilDiv(round.size, kWordBits);
    for (int candidate = 0; at != compared && candidate < round.size; candidate += kThreads) {
      for (int part = 0; part <= words; ++part) Compare(round, candidate, part, words, 1);
    }
    __syncthreads();
    Settle(round);
    __syncthreads();
  }
}

template <typename B, typename Score>
void SettleAll(const NmsArgs& args, const Rounds<B, Score>& rounds, int64_t first, int64_t end,
               int64_t compared, Context& context) {
  ForEachTask<settle_rounds, 1>(context, args.images, [=] __device__(int64_t image) {
    SettleUpTo(args, rounds, image, first, end, compared);
  });
}

template <typename B, typename Score, typename Real = typename B::Real>
void Suppress(const NmsArgs& args, Context& context) {
  const int64_t on_grid = Min<int64_t>(args.candidates, 8 * (args.most_kept + kRound));
  Rounds<B, Score> rounds(args, on_grid, context);
  const int64_t words = args.images * rounds.words;
  const int64_t classes = rounds.kept_of_class ? args.images * args.classes : 0;
  ForEachItem<clear_rounds>(context, Max(words, classes), [=] __device__(int64_t item) {
    if (item < words) rounds.dropped[item] = 0;
    if (item < classes) rounds.kept_of_class[item] = 0;
  });
  for (int64_t first = 0; first < on_grid; first += kRound) {
    const int size = Min<int64_t>(args.candidates - first, kRound);
    const int blocks = CeilDiv(size, kThreads), words = CeilDiv(size, kWordBits);
    const int slices =
        Min(CeilDiv(Min<int64_t>(first, args.most_kept), kWordBits), kBlocksToFillDevice / blocks);
    ForEachTask<compare_round>(
        context, args.images * blocks * (words + slices), [=] __device__(int64_t task) {
          const int block = DivMod(task, blocks), part = DivMod(task, words + slices);
          Compare(rounds.At(args, task, first), block * kThreads, part, words, slices);
        });
    const int64_t end = first + kRound < on_grid ? first + kRound : args.candidates;
    SettleAll(args, rounds, first, end, /*compared=*/first, context);
  }
  if (!rounds.ranked.cuts) return;
  Rank(args, rounds.ranked, /*of_tail=*/true, context);
  SettleAll(args, rounds, 0, args.candidates, /*compared=*/-1, context);
}

template <typename Score>
void WritePadding(const NmsArgs& args, Context& context) {
  ForEachItem<pad_results>(context, args.images * Max(args.max_output_size, 1),
                           [=] __device__(int64_t item) {
                             const int row = DivMod(item, Max(args.max_output_size, 1));
                             if (row == 0) args.counts[item] = 0;
                             if (row < args.max_output_size)
                               args.Write(item, row, Candidate<Score>{0, -1});
                           });
}

}  // namespace

void Nms(Cuda, const NmsArgs& args, Context& context) {
  WithBoxType(args.score_type, [&](auto score) {
    using Score = decltype(score);
    WritePadding<Score>(args, context);
    if (args.most_kept == 0) return;
    if (args.is_soft()) return SoftNms(args, context);
    WithBoxOf(args.box_type, args.format,
              [&](auto box) { Suppress<decltype(box), Score>(args, context); });
  });
}

}  // namespace roi
