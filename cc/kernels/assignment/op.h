// The arguments of the kernel of linear_assignment, and the method that all back ends follow.
//
// The method is that of shortest augmenting paths (Jonker and Volgenant; Crouse, 2016). The shorter
// side of a cost matrix is called its rows, and they are added to the matching one by one. Row i
// has a dual u[i] and column j a dual v[j], so that no reduced cost, cost[i][j] - u[i] - v[j], of a
// matched row is negative. To add a row:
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
#include "cc/kernels/common/tensor.h"

namespace roi {

struct AssignmentArgs {
  DType type;
  int64_t images;
  int queries, targets;
  const void* costs;     // [images, queries, targets]
  const uint8_t* valid;  // [images, targets]
  int32_t* target_of_query;
  int32_t* query_of_target;

  ROI_HD bool RowsAreTargets() const { return targets <= queries; }
  ROI_HD int Rows() const { return Min(queries, targets); }
  ROI_HD int Columns() const { return Max(queries, targets); }
  ROI_HD int32_t* ColumnOfRow(int64_t image) const {
    return (RowsAreTargets() ? query_of_target : target_of_query) + image * Rows();
  }
  ROI_HD int32_t* RowOfColumn(int64_t image) const {
    return (RowsAreTargets() ? target_of_query : query_of_target) + image * Columns();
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
