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
#include "cc/kernels/nms/hulls.h"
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
  //
  // Each step is a flat loop over independent nodes. The CPU overlaps their long chains of
  // arithmetic, as it could not across the mispredicted branches of a recursion.
  void Keep(int root, int index, const B& box) {
    const Boxes<B> kept = InEveryLane(box);
    const auto [inner_count, leaf_count] = Descend(root, kept, index);
    const Visit* const leaves = leaf_visits_.data();
    ious_.resize(Max(ious_.size(), leaf_count));
    V* const ious = ious_.data();
    for (size_t k = 0; k < leaf_count; ++k) ious[k] = Overlap(kept, leaves[k].node->boxes);
    const Decay<Real> decay = decay_;
    for (size_t k = 0; k < leaf_count; ++k) {
      Bests& bests = leaves[k].node->bests;
      bests.scores = bests.indices == index ? Splat<V>(kOut) : decay(bests.scores, ious[k]);
    }
    for (size_t k = 0; k < leaf_count; ++k) leaves[k].ReportBest();
    for (size_t k = inner_count; k-- > 0;) inner_visits_[k].ReportBest();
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

  struct Visit {
    Node *node, *parent;  // The root has no parent.
    int lane;

    // Updates the node's lane in its parent.
    ROI_HD void ReportBest() const {
      if (!parent) return;
      const Bests best = BestOf(*node);
      parent->bests.scores[lane] = best.scores[0];
      parent->bests.indices[lane] = best.indices[0];
    }
  };

  // Lists, breadth first, the nodes that hold the kept box or one whose score it may lower.
  // Returns how many inner nodes and leaves that makes.
  std::pair<size_t, size_t> Descend(int root, const Boxes<B>& kept, int index) {
    size_t inner_count = 0, leaf_count = 0;
    // Writing to both lists saves a branch on a load that often misses the cache.
    const auto visit = [&](Node* node, Node* parent, int lane) {
      inner_visits_[inner_count] = {node, parent, lane};
      leaf_visits_[leaf_count] = {node, parent, lane};
      const bool is_leaf = node->first_child == 0;
      inner_count += !is_leaf, leaf_count += is_leaf;
    };
    visit(&nodes_[root], nullptr, 0);
    // An IoU is at most the intersection over the larger area, and never above 1.
    const Real least_ratio = decay_.iou_threshold * Real(kRoundingMargin);
    for (size_t k = 0; k < inner_count; ++k) {
      if (const size_t most = inner_count + leaf_count + kWidth; most > leaf_visits_.size()) {
        inner_visits_.resize(2 * most), leaf_visits_.resize(2 * most);
      }
      Node& node = *inner_visits_[k].node;
      const V area = Max(kept.area, node.boxes.area);
      const auto is_near = SharedWithHull(kept, node.boxes) > least_ratio * area;
      const unsigned near = decay_.iou_threshold < 1 ? LaneBits(is_near) : 0;
      const unsigned lanes =
          (near & LaneBits(node.bests.scores > kOut)) | LaneBits(node.bests.indices == index);
      ForEachBit(lanes, [&](int lane) { visit(&nodes_[node.first_child + lane], &node, lane); });
    }
    return {inner_count, leaf_count};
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
      if (box.area > 0) hull = hull.area > 0 ? HullOf(hull, box) : box;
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
  // The working memory of Keep.
  std::vector<Visit> inner_visits_ = {Visit{}}, leaf_visits_ = {Visit{}};
  std::vector<V> ious_;
};

}  // namespace ROI_ISA
}  // namespace roi
