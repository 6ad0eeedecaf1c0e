#include <algorithm>
#include <unordered_map>

#include "cc/kernels/cpu/parallel.h"
#include "cc/kernels/cpu/vector.h"
#include "cc/kernels/nms/op.h"

namespace roi {
namespace {

// Hands out boxes from the best score down. It sorts only as far as it is asked.
template <typename Score>
class Ranking {
 public:
  Ranking(const NmsArgs& args, int64_t image) : next_batch_(2 * args.max_output_size) {
    const Score* scores = static_cast<const Score*>(args.scores) + image * args.boxes.count;
    candidates_.reserve(args.boxes.count);
    for (int box = 0; box < args.boxes.count; ++box) {
      const Candidate<Score> candidate{scores[box], box};
      if (candidate.Passes(args)) candidates_.push_back(candidate);
    }
  }

  bool empty() const { return taken_ == candidates_.size(); }

  int Take() {
    if (taken_ == sorted_) {
      const auto before = [](const auto& a, const auto& b) { return a.GoesBefore(b); };
      sorted_ = Min(sorted_ + next_batch_, candidates_.size());
      next_batch_ *= 2;
      const auto first = candidates_.begin() + taken_, last = candidates_.begin() + sorted_;
      std::nth_element(first, last, candidates_.end(), before);
      std::sort(first, last, before);
    }
    return candidates_[taken_++].box;
  }

 private:
  std::vector<Candidate<Score>> candidates_;
  size_t taken_ = 0, sorted_ = 0, next_batch_;
};

// The kept boxes of one class, a vector at a time. Unused lanes hold empty boxes.
template <typename Real>
class KeptBoxes {
 public:
  bool Suppress(const Box<Real>& box, Real threshold) const {
    const Box<V> repeated = {Splat<V>(box.x1), Splat<V>(box.y1), Splat<V>(box.x2), Splat<V>(box.y2),
                             Splat<V>(box.area)};
    // A test costs as much as an overlap, so several overlaps share one.
    constexpr size_t kBatch = 4;
    for (size_t first = 0; first < vectors_.size(); first += kBatch) {
      V highest{};
      for (size_t k = first; k < Min(first + kBatch, vectors_.size()); ++k) {
        highest = Max(Overlap(repeated, vectors_[k]), highest);
      }
      if (Any(highest > threshold)) return true;
    }
    return false;
  }

  void Add(const Box<Real>& box) {
    const int lane = count_++ % kLanes<Real>;
    Box<V>& last = lane == 0 ? vectors_.emplace_back() : vectors_.back();
    last.x1[lane] = box.x1;
    last.y1[lane] = box.y1;
    last.x2[lane] = box.x2;
    last.y2[lane] = box.y2;
    last.area[lane] = box.area;
  }

 private:
  using V = Vector<Real>;

  std::vector<Box<V>> vectors_;
  int count_ = 0;
};

template <typename Real, typename Score>
void SuppressInImage(const NmsArgs& args, int64_t image) {
  int32_t* indices = args.indices + image * args.max_output_size;
  int count = 0;
  std::unordered_map<int64_t, KeptBoxes<Real>> kept_by_class;
  for (Ranking<Score> ranking(args, image); count < args.max_output_size && !ranking.empty();) {
    const int index = ranking.Take();
    const Box<Real> box = ReadBox(args.boxes.At<Real>(image, index));
    KeptBoxes<Real>& kept = kept_by_class[args.ClassOf(image, index)];
    if (box.area > 0) {  // Others overlap nothing.
      if (kept.Suppress(box, args.iou_threshold)) continue;
      kept.Add(box);
    }
    indices[count++] = index;
  }
  std::fill(indices + count, indices + args.max_output_size, -1);
  args.counts[image] = count;
}

}  // namespace

void Nms(ThisIsa, const NmsArgs& args, Context& context) {
  const double cost = args.boxes.count * (Min<double>(args.boxes.count, args.max_output_size) + 64);
  WithBoxType(args.box_type, [&](auto real) {
    WithBoxType(args.score_type, [&](auto score) {
      ParallelFor(context, args.images, cost, [&](int64_t begin, int64_t end) {
        for (int64_t image = begin; image < end; ++image) {
          SuppressInImage<decltype(real), decltype(score)>(args, image);
        }
      });
    });
  });
}

}  // namespace roi
