// Greedy NMS and Soft-NMS on the CPU.
//
// There are two searches over one lazy ranking. The first compares each candidate with a list of
// the kept boxes of its class. The second serves Soft-NMS and long results: each kept box finds the
// candidates that it overlaps in a bounding-volume hierarchy, and lowers their scores.
#include <map>
#include <optional>
#include <queue>

#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/nms/cpu_box_hierarchy.h"
#include "cc/kernels/nms/cpu_ranking.h"

namespace roi {
namespace {

template <typename B, typename Real = typename B::Real>
class Search {
 public:
  Search(const NmsArgs& args, int64_t image, Ranking& ranking)
      : args_(args),
        image_(image),
        scores_(args.kept_scores ? args.ScoresOf<Real>(image) : nullptr),
        ranking_(ranking) {}

  // Writes the image's results.
  void Run() {
    std::optional<int> count = args_.is_soft() ? std::nullopt : WithLists();
    for (size_t wanted = 2 * args_.most_kept + 256; !count; wanted *= 4) {
      // Where a few times more are all that there is, a try would not pay.
      count = WithHierarchy(ranking_.Has(4 * wanted) ? wanted : ranking_.size_so_far());
    }
    args_.counts[image_] = *count;
    for (int row = *count; row < args_.max_output_size; ++row) {
      args_.Write(image_, row, Candidate<Real>{0, -1});
    }
  }

 private:
  using Entry = typename BoxHierarchy<B>::Entry;

  struct Class {
    Candidate<Real> best;
    int root, remaining_quota;

    bool operator<(const Class& other) const { return other.best.GoesBefore(best); }
  };

  // Prefetches a later candidate. Ranks are scattered over the boxes, and a cache miss takes longer
  // than a candidate does.
  ROI_HD size_t Prefetch(size_t rank) const {
    const size_t later = Min(rank + 12, ranking_.size_so_far() - 1);
    __builtin_prefetch(args_.BoxOf<Real>(image_, ranking_[later]));
    if (scores_) __builtin_prefetch(scores_ + ranking_[later]);
    return later;
  }

  ROI_HD Candidate<Real> Ranked(size_t rank) const {
    return {scores_ ? scores_[ranking_[rank]] : 0, ranking_[rank]};
  }

  // The first search. Returns how many boxes it kept, or nothing if a list grows too long.
  std::optional<int> WithLists() {
    const Real threshold = args_.IouThreshold<Real>();
    std::map<int64_t, BoxList<B>> lists;
    int count = 0;
    for (size_t rank = 0; count < args_.most_kept && ranking_.Has(rank); ++rank) {
      Prefetch(rank);
      const Candidate<Real> candidate = Ranked(rank);
      BoxList<B>& kept = lists[args_.ClassOf(image_, candidate.index)];
      if (kept.size() == args_.max_per_class) continue;
      if (kept.size() == kept.kCapacity) return std::nullopt;
      const B box = ReadCandidate<B>(args_, image_, candidate.index);
      if (kept.Suppress(box, threshold)) continue;
      kept.Add(box);
      args_.Write(image_, count++, candidate);
    }
    return count;
  }

  // The second search, among the best `size` candidates. Returns how many boxes it kept, or nothing
  // if a candidate beyond those would have been next.
  std::optional<int> WithHierarchy(size_t size) {
    BoxHierarchy<B> hierarchy(args_.DecayRule<Real>(), size);
    std::priority_queue<Class> classes = BuildClasses(hierarchy, size);
    const bool is_all = !ranking_.Has(size);
    const Candidate<Real> first_left_out = is_all ? Candidate<Real>{-INFINITY} : InHierarchy(size);
    int count = 0;
    while (count < args_.most_kept && !classes.empty()) {
      Class next = classes.top();
      classes.pop();
      if (!next.best.GoesBefore(first_left_out)) return std::nullopt;
      const Candidate<Real> kept = args_.is_soft() ? next.best : Ranked(next.best.index);
      if (!args_.is_soft()) hierarchy.PrefetchLeaf(Min(Prefetch(next.best.index), size - 1));
      args_.Write(image_, count++, kept);
      hierarchy.Keep(next.root, next.best.index, ReadCandidate<B>(args_, image_, kept.index));
      next.best = hierarchy.Best(next.root);
      if (--next.remaining_quota > 0 && !next.best.is_out()) classes.push(next);
    }
    return is_all || count == args_.most_kept ? std::optional(count) : std::nullopt;
  }

  // A candidate as the hierarchy holds it. In hard NMS, scores never change and may have another
  // type than the boxes, so ranks stand for them.
  Candidate<Real> InHierarchy(size_t rank) const {
    return args_.is_soft() ? Ranked(rank) : Candidate<Real>{1, int(rank)};
  }

  std::priority_queue<Class> BuildClasses(BoxHierarchy<B>& hierarchy, size_t size) const {
    std::vector<Entry> entries(size);
    for (size_t rank = 0; rank < size; ++rank) {
      Prefetch(rank);
      const int index = ranking_[rank];
      entries[rank] = {ReadCandidate<B>(args_, image_, index), InHierarchy(rank),
                       args_.ClassOf(image_, index)};
    }
    const auto by_label = [](const Entry& a, const Entry& b) { return a.label < b.label; };
    if (args_.labels || args_.classes > 1) std::sort(entries.begin(), entries.end(), by_label);
    std::priority_queue<Class> classes;
    for (auto first = entries.begin(), end = first; first != entries.end(); first = end) {
      end = std::upper_bound(first, entries.end(), *first, by_label);
      const int root = hierarchy.Build(&*first, end - first);
      classes.push({hierarchy.Best(root), root, args_.max_per_class});
    }
    return classes;
  }

  const NmsArgs& args_;
  const int64_t image_;
  const Real* const scores_;  // Null in `nms`, which returns no scores and may have another type.
  Ranking& ranking_;
};

void SearchImage(const NmsArgs& args, int64_t image, Ranking& ranking) {
  WithBoxOf(args.box_type, args.format,
            [&](auto box) { Search<decltype(box)>(args, image, ranking).Run(); });
}

template <typename Score>
void Suppress(const NmsArgs& args, Context& context) {
  const ScoreBlocks blocks(args);
  Score* maxima = context.Scratch<Score>(args.images * blocks.count);
  ParallelFor(context, args.images * blocks.count, blocks.size, [&](int64_t begin, int64_t end) {
    int64_t image = begin / blocks.count, first = begin % blocks.count * blocks.size;
    for (int64_t block = begin; block < end; ++block, first += blocks.size) {
      if (first >= args.candidates) ++image, first = 0;
      maxima[block] =
          MaximumOf(args.ScoresOf<Score>(image) + first, Min(args.candidates - first, blocks.size));
    }
  });
  const double cost = blocks.count + 1000.0 * args.most_kept + args.max_output_size;
  ParallelFor(context, args.images, cost, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      RankingOf<Score> ranking(args, image, maxima + image * blocks.count);
      SearchImage(args, image, ranking);
    }
  });
}

}  // namespace

void Nms(ThisIsa, const NmsArgs& args, Context& context) {
  WithBoxType(args.score_type, [&](auto score) { Suppress<decltype(score)>(args, context); });
}

}  // namespace roi
