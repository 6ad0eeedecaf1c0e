// The arguments of the kernel of linear_assignment, and the method that all back ends follow.
//
// The method is that of shortest augmenting paths (Jonker and Volgenant; Crouse, 2016). An image's
// valid targets are called its rows if they are fewer than its queries, and otherwise the queries
// are. The rows are added to the matching one by one. Row i has a dual u[i] and column j a dual
// v[j], so that no reduced cost, cost[i][j] - u[i] - v[j], of a matched row is negative. To add a
// row:
//
// 1. Dijkstra's search starts from it. Each step closes the nearest open column. If a row owns that
//    column, the search goes on from that row. Of equally near columns it takes a free one, and
//    then the first, so that all back ends choose alike and equal costs end at once.
// 2. At a free column it stops. The duals along the way take up the distance, and each row of the
//    path moves to its next column.
// 3. With forbidden pairs, it may run out of columns. Then one of the rows that it has met must go
//    without: the one whose leaving lowers the total most, which may be the new row itself.
//
// Example: with costs [[1, 2], [1, 5]], row 0 takes column 0. Row 1 also finds column 0 nearest, at
// 1. From its owner, column 1 is at 1 + (2 - 1) = 2, which beats 5. So row 0 moves to column 1.
#pragma once

#include <limits>

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/limits.h"
#include "cc/kernels/common/tensor.h"

namespace roi {

// One image's costs as the search sees them, and its two results.
struct Orientation {
  bool rows_are_targets;
  int rows, columns;  // Targets that are not valid count too.
  int32_t *column_of, *row_of;
};

struct AssignmentArgs {
  DType type;
  int64_t images;
  int queries, targets;
  const void* costs;     // [images, queries, targets]
  const uint8_t* valid;  // [images, targets]
  int32_t* target_of_query;
  int32_t* query_of_target;

  ROI_HD Orientation Orient(int64_t image, int valid_targets) const {
    int32_t *of_query = target_of_query + image * queries,
            *of_target = query_of_target + image * targets;
    if (valid_targets < queries) return {true, targets, queries, of_target, of_query};
    return {false, queries, targets, of_query, of_target};
  }
};

constexpr double kUnreached = std::numeric_limits<double>::infinity();

// A cost, or a vector of them, as the search takes it: infinite if the pair is forbidden. The
// bounds keep every dual finite and normal, so no device's handling of subnormal numbers can
// matter.
template <typename V, typename Real = LaneOf<V>>
ROI_HD V CleanCost(V cost) {
  constexpr bool is_double = std::is_same_v<Real, double>;
  const V size = Abs(cost), infinity = Splat<V>(Real(kUnreached));
  if constexpr (is_double) cost = Clamp(cost, Splat<V>(-0x1p1000), Splat<V>(0x1p1000));
  cost = size < Real(is_double ? 0x1p-900 : 0x1p-126) ? V{} : cost;
  return size < infinity ? cost : infinity;
}

// The two largest distinct sizes among an image's finite costs, for one cost or each lane.
//
// Users rule a pair out with one huge cost, such as the largest float. If the duals took that up,
// they would lose the other costs to rounding. Those others change a total by at most 2 * 8192
// times their largest size, so a huge cost of twice that gives the same optimum. Example: among
// costs of up to 9, a cost of 1e30 counts as 9 * 2^15.
template <typename V>
struct LargestSizes {
  V first, second;

  ROI_HD void Add(V clean_cost) {
    const V size = clean_cost < LaneOf<V>(kUnreached) ? Abs(clean_cost) : V{};
    second = Max(second, size == first ? V{} : Min(size, first));
    first = Max(first, size);
  }
  // The size to which finite costs are cut. Where `first` is no larger, nothing changes.
  ROI_HD V Cap() const { return second > 0 ? second * (4 * kMaxAssignedPairs) : first; }
};

template <typename Real>
ROI_HD Real Capped(Real clean_cost, Real cap) {
  return clean_cost < Real(kUnreached) ? Clamp(clean_cost, -cap, cap) : clean_cost;
}

// Step 3 of the method: the best row to leave out, among those that a search has met.
struct RowToDrop {
  double change = 0;  // Of the total.
  int column = -1;    // The one that the row owns, or -1 for the new row.

  // `base` is the column's distance less its owner's dual.
  ROI_HD void Consider(int closed, double base) {
    if (base < change) change = base, column = closed;
  }
};

ROI_KERNEL(LinearAssignment, AssignmentArgs);

}  // namespace roi
