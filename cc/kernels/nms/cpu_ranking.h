// Ranks no more of an image's scores than the search comes to.
//
// The scores are cut into blocks, and one pass finds each block's maximum. The k-th best of those
// is a bound that at least k scores reach, and they all lie in k blocks. Say that the blocks are
// [1 9] [4 2] [8 7] [3 6], and k is 2. The bound is 8, so the first batch is 9, 8. The next
// batch has a larger k, and takes what lies between the two bounds. The last takes the rest.
#pragma once

#include <algorithm>
#include <numeric>

#include "cc/kernels/common/cpu/vector.h"
#include "cc/kernels/nms/op.h"

namespace roi {
inline namespace ROI_ISA {

struct ScoreBlocks {
  int first_batch;
  int64_t size, count;

  explicit ScoreBlocks(const NmsArgs& args)
      : first_batch(args.most_kept + args.most_kept / 4 + 16),
        size(16 * Clamp(args.candidates / 64 / first_batch, 1, 16)),
        count(CeilDiv(args.candidates, size)) {}
};

// The maximum of `count` scores. NaN never wins.
template <typename Score>
ROI_HD Score MaximumOf(const Score* scores, int count) {
  Vector<Score> best = Splat<Vector<Score>>(Score(-INFINITY));
  int i = 0;
  for (; i + kLanes<Score> <= count; i += kLanes<Score>) {
    best = Max(LoadVector<kLanes<Score>>(scores + i), best);
  }
  Score maximum = MaxOfLanes(best)[0];
  for (; i < count; ++i) maximum = Max(scores[i], maximum);
  return maximum;
}

// The candidates of one image that pass the threshold, best first. It hides the type of the scores,
// so that the searches are compiled once for each type of box.
class Ranking {
 public:
  // Whether more than `rank` scores pass the threshold.
  bool Has(size_t rank) {
    while (rank >= ranked_.size() && RankNextBatch()) {
    }
    return rank < ranked_.size();
  }

  int operator[](size_t rank) const { return ranked_[rank]; }
  size_t size_so_far() const { return ranked_.size(); }

 protected:
  // Ranks some more candidates. Returns false if all had been ranked.
  virtual bool RankNextBatch() = 0;

  std::vector<int> ranked_;
};

template <typename Score>
class RankingOf final : public Ranking {
 public:
  RankingOf(const NmsArgs& args, int64_t image, const Score* maxima)
      : scores_(args.ScoresOf<Score>(image)),
        count_(args.candidates),
        blocks_(args),
        maxima_(maxima),
        last_bound_{args.LeastScore<Score>(), -1} {
    for (int block = 0; block < blocks_.count; ++block) {
      if (maxima[block] > last_bound_.score) passing_.push_back({maxima[block], block});
    }
  }

 private:
  using Block = Candidate<Score>;  // A score, and the block that it is in.
  using Key = BitsOf<Score>;
  struct Keyed {
    Key key;
    int index;
  };

  // An integer that falls as the score rises. The sum turns -0 into 0.
  static Key KeyOf(Score score) {
    const Key bits = BitCast<Key>(score + 0);
    return score < 0 ? bits : bits ^ (~Key{} >> 1);
  }

  static bool Reaches(Block score, Block bound) {
    return score.GoesBefore({bound.score, bound.index + 1});
  }

  bool RankNextBatch() override {
    if (!bound_.GoesBefore(last_bound_)) return false;
    const size_t wanted = Min(Max<size_t>(blocks_.first_batch, 4 * blocks_taken_), passing_.size());
    const Block before = std::exchange(bound_, last_bound_);
    if (wanted > blocks_taken_) {
      std::nth_element(passing_.begin() + blocks_taken_, passing_.begin() + wanted - 1,
                       passing_.end(), [](Block a, Block b) { return a.GoesBefore(b); });
      bound_ = passing_[wanted - 1];
    }
    blocks_taken_ = wanted;
    std::vector<Keyed> batch = ScoresBetween(before, bound_);
    Sort(batch);
    ranked_.reserve(ranked_.size() + batch.size());
    for (const Keyed& entry : batch) ranked_.push_back(entry.index);
    return true;
  }

  // The scores between two bounds, in the order of their indices.
  std::vector<Keyed> ScoresBetween(Block upper, Block lower) const {
    std::vector<Keyed> found;
    size_t size = 0;
    for (int block = 0; block < blocks_.count; ++block) {
      if (!Reaches({maxima_[block], block}, lower)) continue;
      if (found.size() < size + blocks_.size) found.resize(2 * (size + blocks_.size));
      const int64_t end = Min((block + 1) * blocks_.size, count_);
      for (int64_t first = block * blocks_.size; first < end; first += kLanes<Score>) {
        const unsigned lanes = LaneBits(LoadUpTo(end - first, scores_ + first) >= lower.score);
        ForEachBit(lanes & ((1u << Min<int64_t>(end - first, kLanes<Score>)) - 1), [&](int lane) {
          const Block score = {scores_[first + lane], block};
          found[size] = {KeyOf(score.score), int(first + lane)};
          size += Reaches(score, lower) & !Reaches(score, upper);
        });
      }
    }
    found.resize(size);
    return found;
  }

  // A radix sort keeps ties in order, and has no branch to mispredict.
  static void Sort(std::vector<Keyed>& entries) {
    int places[sizeof(Key)][256] = {};
    for (const Keyed& entry : entries) {
      ROI_UNROLL for (size_t k = 0; k < sizeof(Key); ++k)++ places[k][entry.key >> 8 * k & 255];
    }
    std::vector<Keyed> sorted(entries.size());
    for (size_t k = 0; k < sizeof(Key); ++k) {
      std::exclusive_scan(places[k], places[k] + 256, places[k], 0);
      for (const Keyed& entry : entries) sorted[places[k][entry.key >> 8 * k & 255]++] = entry;
      entries.swap(sorted);
    }
  }

  const Score* scores_;
  int64_t count_;
  ScoreBlocks blocks_;
  const Score* maxima_;
  Block bound_ = {INFINITY, -1}, last_bound_;
  std::vector<Block> passing_;  // The best `blocks_taken_` come first.
  size_t blocks_taken_ = 0;
};

}  // namespace ROI_ISA
}  // namespace roi
