// The gradient of box_iou on the CPU.
//
// Each box has one owner, which sums over the other list in a fixed order.
#include "cc/kernels/common/cpu/box_tile.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/common/long_sum.h"
#include "cc/kernels/iou/op.h"
#include "cc/kernels/iou/rotated_gradient.h"

namespace roi {
namespace {

constexpr int kOwned = 16;  // Boxes in an item of work.

template <typename B, typename Real = typename B::Real>
struct Owner {
  using V = Vector<Real>;

  const IouArgs& args;
  BoxTile<B, kOwned> own;
  BoxTile<B, kLongestPlainSum> others;
  // Vectors run along the rows of `upstream`. A box of the first list thus has a vector of partial
  // sums, and a box of the second has one lane.
  V sums[kOwned][B::kNumbers];
  Compensated<V> totals[kOwned][B::kNumbers];  // The sums of earlier tiles, if there are several.

  explicit Owner(const IouArgs& args) : args(args) {}

  void LoadOthers(int64_t image, int64_t first_box, int64_t count) {
    others.Load(args.other().template At<B>(image, first_box), count, args.rule);
  }

  ROI_HD void Add(const Boxes<B>& mine, const Boxes<B>& theirs, V upstream, V* to) const {
    AddOverlapGradient(mine, theirs, args.of_first, args.rule, upstream, to);
  }

  void AddToRows(const Real* upstream) {
    for (int i = 0; i < own.size(); ++i, upstream += args.second.count) {
      for (int j = 0; j < others.size(); j += kLanes<Real>) {
        Add(own.Repeated(i), others.From(j), LoadUpTo(others.size() - j, upstream + j), sums[i]);
      }
    }
  }

  void AddToLanes(const Real* upstream) {
    for (int i = 0; i < (args.paired ? 1 : others.size()); ++i) {
      for (int j = 0; j < own.size(); j += kLanes<Real>) {
        Add(own.From(j), args.paired ? others.From(j) : others.Repeated(i),
            LoadUpTo(own.size() - j, upstream + i * args.second.count + j), sums[j / kLanes<Real>]);
      }
    }
  }

  bool by_rows() const { return args.of_first && !args.paired; }

  // Calls `body(sum, total)` for each sum that is in use.
  template <typename Body>
  void ForEachSum(Body body) {
    for (int i = 0; i < (by_rows() ? own.size() : CeilDiv(own.size(), kLanes<Real>)); ++i) {
      for (int k = 0; k < B::kNumbers; ++k) body(sums[i][k], totals[i][k]);
    }
  }

  void Store(Real* gradient) const {
    for (int i = 0; i < own.size(); ++i) {
      for (int k = 0; k < B::kNumbers; ++k) {
        gradient[i * B::kNumbers + k] =
            by_rows() ? SumOfLanes(sums[i][k]) : sums[i / kLanes<Real>][k][i % kLanes<Real>];
      }
    }
  }

  void Sum(int64_t list, int64_t box, int64_t count) {
    own.Load(args.own().template At<B>(list, box), count, args.rule);
    memset(sums, 0, sizeof sums);
    if (args.paired) {
      LoadOthers(0, box, count);
      return AddToLanes(static_cast<const Real*>(args.upstream) + box);
    }
    const bool is_long =
        args.images_of_a_list() > 1 || args.other().CountOf(list) > others.kCapacity;
    if (is_long) ForEachSum([](V&, Compensated<V>& total) { total = {}; });
    for (int64_t image = list; image < list + args.images_of_a_list(); ++image) {
      const int64_t partners = args.other().CountOf(image);
      for (int64_t at = 0; at < partners; at += others.size()) {
        LoadOthers(image, at, partners - at);
        args.of_first ? AddToRows(args.UpstreamAt<Real>(image, box, at))
                      : AddToLanes(args.UpstreamAt<Real>(image, at, box));
        if (is_long)
          ForEachSum([](V& sum, Compensated<V>& total) { total += std::exchange(sum, V{}); });
      }
    }
    if (is_long) ForEachSum([](V& sum, Compensated<V>& total) { sum = total.total; });
  }
};

template <typename B, typename Real = typename B::Real>
void Gradient(const IouArgs& args, Context& context) {
  const BoxLists& own = args.own();
  const double cost = kOwned * (4 * args.partners() + 12);
  ParallelFor(context, CeilDiv(own.total(), kOwned), cost, [&](int64_t begin, int64_t end) {
    Owner<B> owner(args);
    for (int64_t at = begin * kOwned; at < end * kOwned; at += kOwned) {
      own.ForEachPart(at, Min(at + kOwned, own.total()), [&](int64_t list, int64_t box, int count) {
        owner.Sum(list, box, count);
        owner.Store(static_cast<Real*>(args.gradient) + (own.Start(list) + box) * B::kNumbers);
      });
    }
  });
}

}  // namespace

void BoxIouGradient(ThisIsa, const IouArgs& args, Context& context) {
  WithBoxOf(args.type, args.rule.format, [&](auto box) { Gradient<decltype(box)>(args, context); });
}

}  // namespace roi
