// A bounding-volume hierarchy (BVH) of scored boxes, in which a kept box finds those that it
// overlaps without seeing the rest. A node has a child in each vector lane.
//
// A lane of a leaf is a box. A lane of an inner node has the bounding box of its subtree, the least
// area in it, and its best score. So the root knows the next box to keep. Keeping that box descends
// only into the lanes that it overlaps enough, lowers the scores there, and updates the best scores
// on the way back up.
//
// Say that the root's lanes span x = 0 to 50 and x = 60 to 100, with best scores of 0.9 and 0.7.
// The box of 0.9 spans 10 to 20, so only the first lane is visited. If its best score falls to 0.6,
// the next box to keep is the one of 0.7.
#pragma once

#include <algorithm>

#include "cc/kernels/common/cpu/huge_pages.h"
#include "cc/kernels/nms/cpu_box_list.h"
#include "cc/kernels/nms/op.h"

namespace roi {
inline namespace ROI_ISA {

template <typename B, typename Real = typename B::Real>
class BoxHierarchy {
 public:
  struct Entry {
    B box;
    Candidate<Real> candidate;  // It is not out, and its index is its own.
    int64_t label;
  };

  BoxHierarchy(const Decay<Real>& decay, size_t boxes)
      : decay_(decay), leaves_(decay.method == Suppression::kHard ? boxes : 0) {
    nodes_.reserve(boxes / (kWidth - 1) + 16);
    PreferHugePages(nodes_.data(), nodes_.capacity() * sizeof(Node));
  }

  // Builds a tree over the entries, which it reorders. Returns the root.
  int Build(Entry* entries, int64_t count) {
    const int root = nodes_.size();
    nodes_.emplace_back();
    BuildNode(root, entries, count);
    return root;
  }

  // The best candidate of a tree. Its score is kOut if none is left.
  Candidate<Real> Best(int root) const {
    const Bests best = BestOf(nodes_[root]);
    return {best.scores[0], int(best.indices[0])};
  }

  // Removes the best box from a tree, and lowers the scores of those that it overlaps.
  void Keep(int root, int index, const B& box) {
    DecayOverlapping(nodes_[root], InEveryLane(box), index);
  }

  // Prefetches a candidate's leaf. Only hard NMS can: its indices are ranks, and so known ahead.
  ROI_HD void PrefetchLeaf(int index) const {
    const char* leaf = reinterpret_cast<const char*>(&nodes_[leaves_[index]]);
    for (size_t byte = 0; byte < sizeof(Node); byte += 64) __builtin_prefetch(leaf + byte);
  }

 private:
  using V = Vector<Real>;
  using Indices = IndexVector<Real>;
  static constexpr int kWidth = kLanes<Real>;
  static constexpr Real kOut = Decay<Real>::kOut;

  struct Bests {
    V scores = Splat<V>(kOut);
    Indices indices = Splat<Indices>(INT32_MAX);
  };
  struct Node {
    Boxes<B> boxes{};
    Bests bests;
    int first_child = 0;  // 0 in a leaf.
  };

  // The best score of a node and its index, in every lane.
  static ROI_HD Bests BestOf(const Node& node) {
    const V top = MaxOfLanes(node.bests.scores);
    return {top, MinOfLanes(node.bests.scores == top ? node.bests.indices : Bests{}.indices)};
  }

  void DecayOverlapping(Node& node, const Boxes<B>& kept, int index) {
    Bests bests = node.bests;
    if (!node.first_child) {
      const V lowered = decay_(bests.scores, Overlap(kept, node.boxes));
      node.bests.scores = bests.indices == index ? Splat<V>(kOut) : lowered;
      return;
    }
    // An IoU is at most the intersection over the larger area, and never above 1.
    const V shared = SharedAtMost(kept, node.boxes);
    const Real share = decay_.iou_threshold * Real(kRoundingMargin);
    const V area = Max(kept.area, node.boxes.area);
    const unsigned near = decay_.iou_threshold < 1 ? LaneBits(shared > share * area) : 0;
    const unsigned lanes =
        (near & LaneBits(bests.scores > kOut)) | LaneBits(bests.indices == index);
    ForEachBit(lanes,
               [&](int lane) { DecayOverlapping(nodes_[node.first_child + lane], kept, index); });
    ForEachBit(lanes, [&](int lane) {
      const Bests best = BestOf(nodes_[node.first_child + lane]);
      const auto is_lane = LaneNumbers<Indices>() == lane;
      bests = {is_lane ? best.scores : bests.scores, is_lane ? best.indices : bests.indices};
    });
    node.bests = bests;
  }

  // Builds a subtree. Returns the bounding box of the entries that have an area.
  B BuildNode(int node, Entry* entries, int64_t count) {
    int64_t each = 1;
    while (each * kWidth < count) each *= kWidth;
    const int lanes = CeilDiv(count, each), first_child = each > 1 ? nodes_.size() : 0;
    if (first_child) {
      nodes_[node].first_child = first_child;
      nodes_.resize(first_child + lanes);
      MedianSplit(entries, count, each);
    }
    B hull{};
    for (int lane = 0; lane < lanes; ++lane, entries += Min(each, count), count -= each) {
      const B box =
          first_child ? BuildNode(first_child + lane, entries, Min(each, count)) : entries->box;
      const Candidate<Real> best = first_child ? Best(first_child + lane) : entries->candidate;
      if (!first_child && !leaves_.empty()) leaves_[best.index] = node;
      SetLane(nodes_[node].boxes, lane, box);
      nodes_[node].bests.scores[lane] = best.score;
      nodes_[node].bests.indices[lane] = best.index;
      if (box.area > 0) hull = hull.area > 0 ? hull.Hull(box) : box;
    }
    return hull;
  }

  // Halves the entries by the edge that varies most, until each run of `each` lies close together.
  static void MedianSplit(Entry* entries, int64_t count, int64_t each) {
    if (count <= each) return;
    int widest = 0;
    Real most = 0;
    for (int edge = 0; edge < 4; ++edge) {
      Real spread = 0;  // Estimated from 8 entries.
      for (int k = 1; k < 8; ++k) {
        spread += Abs(entries[k * count / 8].box.Edge(edge) - entries->box.Edge(edge));
      }
      if (spread > most) most = spread, widest = edge;
    }
    const int64_t half = CeilDiv(count, each) / 2 * each;
    std::nth_element(entries, entries + half, entries + count, [&](const Entry& a, const Entry& b) {
      return a.box.Edge(widest) < b.box.Edge(widest);
    });
    MedianSplit(entries, half, each);
    MedianSplit(entries + half, count - half, each);
  }

  Decay<Real> decay_;
  std::vector<Node> nodes_;
  std::vector<int> leaves_;
};

}  // namespace ROI_ISA
}  // namespace roi
