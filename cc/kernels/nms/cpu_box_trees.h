// Scored boxes in trees of hulls, so that a kept box finds its neighbours without seeing the rest.
//
// A lane of a leaf is a box. A lane of another node is a child: the hull of its boxes, their least
// area, and their best score. So the root knows the next box to keep. Keeping it goes down only the
// lanes whose hull it overlaps enough, lowers the scores there, and mends the bests on its way up.
#pragma once

#include <algorithm>

#include "cc/kernels/cpu/huge_pages.h"
#include "cc/kernels/nms/cpu_box_list.h"
#include "cc/kernels/nms/op.h"

namespace roi {
inline namespace ROI_ISA {

template <typename B, typename Real = typename B::Real>
class BoxTrees {
 public:
  struct Entry {
    B box;
    Candidate<Real> candidate;  // It is not out, and its index is its own.
    int64_t label;
  };

  BoxTrees(const Decay<Real>& decay, size_t boxes)
      : decay_(decay), leaves_(decay.method == Suppression::kHard ? boxes : 0) {
    nodes_.reserve(boxes / (kWidth - 1) + 16);
    PreferHugePages(nodes_.data(), nodes_.capacity() * sizeof(Node));
  }

  // Reorders the entries, and returns their tree.
  int Plant(Entry* entries, int64_t count) {
    const int root = nodes_.size();
    nodes_.emplace_back();
    Build(root, entries, count);
    return root;
  }

  // It is out if none is left.
  Candidate<Real> Best(int tree) const {
    const Bests best = BestOf(nodes_[tree]);
    return {best.scores[0], int(best.indices[0])};
  }

  // Takes the best box out.
  void Keep(int tree, int index, const B& box) { Lower(nodes_[tree], InEveryLane(box), index); }

  // For the hard method, whose indices are ranks and so known ahead.
  ROI_HD void FetchLeaf(int index) const {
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

  // In every lane.
  static ROI_HD Bests BestOf(const Node& node) {
    const V top = MaxOfLanes(node.bests.scores);
    return {top, MinOfLanes(node.bests.scores == top ? node.bests.indices : Bests{}.indices)};
  }

  void Lower(Node& node, const Boxes<B>& kept, int index) {
    Bests bests = node.bests;
    if (!node.first_child) {
      const V lowered = decay_(bests.scores, Overlap(kept, node.boxes));
      node.bests.scores = bests.indices == index ? Splat<V>(kOut) : lowered;
      return;
    }
    // An IoU is at most the intersection over the larger area, and never above 1.
    const V shared = SharedAtMost(kept, node.boxes);
    const Real share = decay_.iou_threshold * Real(kRoomForRounding);
    const V area = Max(kept.area, node.boxes.area);
    const unsigned near = decay_.iou_threshold < 1 ? LaneBits(shared > share * area) : 0;
    const unsigned lanes =
        (near & LaneBits(bests.scores > kOut)) | LaneBits(bests.indices == index);
    ForEachBit(lanes, [&](int lane) { Lower(nodes_[node.first_child + lane], kept, index); });
    ForEachBit(lanes, [&](int lane) {
      const Bests best = BestOf(nodes_[node.first_child + lane]);
      const auto is_lane = LaneNumbers<Indices>() == lane;
      bests = {is_lane ? best.scores : bests.scores, is_lane ? best.indices : bests.indices};
    });
    node.bests = bests;
  }

  // Returns the hull of the entries that have an area.
  B Build(int node, Entry* entries, int64_t count) {
    int64_t each = 1;
    while (each * kWidth < count) each *= kWidth;
    const int lanes = CeilDiv(count, each), first_child = each > 1 ? nodes_.size() : 0;
    if (first_child) {
      nodes_[node].first_child = first_child;
      nodes_.resize(first_child + lanes);
      CutIntoGroups(entries, count, each);
    }
    B hull{};
    for (int lane = 0; lane < lanes; ++lane, entries += Min(each, count), count -= each) {
      const B box =
          first_child ? Build(first_child + lane, entries, Min(each, count)) : entries->box;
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
  static void CutIntoGroups(Entry* entries, int64_t count, int64_t each) {
    if (count <= each) return;
    int widest = 0;
    Real most = 0;
    for (int edge = 0; edge < 4; ++edge) {
      Real spread = 0;  // Of a sample.
      for (int k = 1; k < 8; ++k) {
        spread += Abs(entries[k * count / 8].box.Edge(edge) - entries->box.Edge(edge));
      }
      if (spread > most) most = spread, widest = edge;
    }
    const int64_t half = CeilDiv(count, each) / 2 * each;
    std::nth_element(entries, entries + half, entries + count, [&](const Entry& a, const Entry& b) {
      return a.box.Edge(widest) < b.box.Edge(widest);
    });
    CutIntoGroups(entries, half, each);
    CutIntoGroups(entries + half, count - half, each);
  }

  Decay<Real> decay_;
  std::vector<Node> nodes_;
  std::vector<int> leaves_;
};

}  // namespace ROI_ISA
}  // namespace roi
