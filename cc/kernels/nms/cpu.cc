#include <algorithm>
#include <map>
#include <numeric>

#include "cc/kernels/cpu/parallel.h"
#include "cc/kernels/cpu/vector.h"
#include "cc/kernels/nms/op.h"

namespace roi {
namespace {

template <typename Score>
struct Ranked {
  using Key = std::conditional_t<sizeof(Score) == 4, uint32_t, uint64_t>;

  // An integer that falls as the score rises. The sum turns -0 into 0.
  static Key KeyOf(Score score) {
    const Key bits = BitCast<Key>(score + 0);
    return score < 0 ? bits : bits ^ (~Key{} >> 1);
  }

  int Byte(int k) const { return key >> 8 * k & 255; }

  Key key;
  int box;
};

// The boxes that pass, from the best score down. A radix sort keeps ties in order, and has no
// branch to mispredict.
template <typename Score>
std::vector<Ranked<Score>> Ranking(const NmsArgs& args, int64_t image) {
  const Score* scores = static_cast<const Score*>(args.scores) + image * args.boxes.count;
  std::vector<Ranked<Score>> ranking(args.boxes.count);
  size_t count = 0;
  const double threshold = args.score_threshold.value();
  for (int box = 0; box < args.boxes.count; ++box) {
    ranking[count] = {Ranked<Score>::KeyOf(scores[box]), box};
    count += Candidate<Score>{scores[box], box}.Passes(threshold);
  }
  ranking.resize(count);
  std::vector<Ranked<Score>> sorted(count);
  for (size_t byte = 0; byte < sizeof(Score); ++byte) {
    int places[256] = {};
    for (const auto& entry : ranking) ++places[entry.Byte(byte)];
    std::exclusive_scan(places, places + 256, places, 0);
    for (const auto& entry : ranking) sorted[places[entry.Byte(byte)]++] = entry;
    ranking.swap(sorted);
  }
  return ranking;
}

// Boxes, a vector at a time. Unused lanes hold empty boxes.
template <typename Real>
class BoxVectors {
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
      if (Any(Suppresses(highest, threshold))) return true;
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

// An IoU is at most the ratio of the two areas. So boxes are bucketed by class and by the exponent
// of their area, and a new box is compared only with those of about its size.
template <typename Real>
class KeptBoxes {
 public:
  explicit KeptBoxes(Real threshold) : threshold_(threshold) {}

  bool Suppress(int64_t class_id, const Box<Real>& box) const {
    const Real least_ratio = threshold_ * Real(0.99);  // Leaves room for rounding.
    const Key first = {class_id, std::ilogb(box.area * least_ratio)};
    const Key last = {class_id, std::ilogb(box.area / least_ratio)};
    for (auto it = buckets_.lower_bound(first); it != buckets_.end() && it->first <= last; ++it) {
      if (it->second.Suppress(box, threshold_)) return true;
    }
    return false;
  }

  void Add(int64_t class_id, const Box<Real>& box) {
    buckets_[{class_id, std::ilogb(box.area)}].Add(box);
  }

 private:
  using Key = std::pair<int64_t, int>;

  Real threshold_;
  std::map<Key, BoxVectors<Real>> buckets_;
};

template <typename Real, typename Score>
void SuppressInImage(const NmsArgs& args, int64_t image) {
  int32_t* indices = args.indices + image * args.max_output_size;
  int count = 0;
  KeptBoxes<Real> kept(args.iou_threshold.value());
  for (const auto [key, index] : Ranking<Score>(args, image)) {
    if (count == args.max_output_size) break;
    const Box<Real> box = ReadBox(args.boxes.At<Real>(image, index));
    const int64_t class_id = args.ClassOf(image, index);
    if (box.area > 0) {  // Others overlap nothing.
      if (kept.Suppress(class_id, box)) continue;
      kept.Add(class_id, box);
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
