// linear_assignment on the CPU, with a column in each vector lane. Threads share the images.
#include <algorithm>
#include <memory>

#include "cc/kernels/assignment/op.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/common/cpu/transpose.h"
#include "cc/kernels/common/cpu/vector.h"

namespace roi {
namespace {

constexpr int kStep = kLanes<double>;
constexpr int kStride = 4 * kStep;  // Of the inner loop, whose minima must not wait for each other.

// Solves one image after another, as op.h describes.
template <typename Real>
class Solver {
 public:
  explicit Solver(const AssignmentArgs& args)
      : args_(args),
        width_(CeilDiv(args.Columns(), kStride) * kStride),
        costs_(new Real[args.Rows() * width_]),
        u_(args.Rows()),
        v_(width_),
        distance_(width_) {}

  void Solve(int64_t image) {
    column_of_ = args_.ColumnOfRow(image), row_of_ = args_.RowOfColumn(image);
    std::fill_n(column_of_, args_.Rows(), -1);
    std::fill_n(row_of_, args_.Columns(), -1);
    std::fill(v_.begin(), v_.end(), 0);
    const uint8_t* valid = args_.valid + image * args_.targets;
    const Real* given =
        static_cast<const Real*>(args_.costs) + image * args_.queries * args_.targets;
    if (args_.RowsAreTargets()) {
      int rows = args_.targets;
      while (rows > 0 && !valid[rows - 1]) --rows;
      Transpose(given, args_.targets, args_.queries, rows, costs_.get(), width_);
    }
    for (int row = 0; row < args_.Rows(); ++row) {
      Real* costs = CostsOf(row);
      if (!args_.RowsAreTargets()) {
        const Real* own = given + int64_t{row} * args_.targets;
        for (int j = 0; j < args_.targets; ++j) costs[j] = valid[j] ? own[j] : Real(kUnreached);
      } else if (!valid[row]) {
        continue;
      }
      std::fill(costs + args_.Columns(), costs + width_, Real(kUnreached));
      for (int64_t j = 0; j < width_; j += kLanes<Real>) {
        StoreVector<kLanes<Real>>(CleanCost(Read<Vector<Real>>(costs + j)), costs + j);
      }
      AddRow(row);
    }
  }

 private:
  // A row that the search has met, through the column that it owns.
  struct Visit {
    int row, column;
    double distance, base, v;  // `v` is the column's dual. In `v_`, -inf marks it as closed.
  };

  Real* CostsOf(int row) const { return costs_.get() + row * width_; }

  // The inner loop. It shortens the distances by way of one row, and returns the least of them.
  template <bool is_first>
  double Relax(int row, double base) {
    const Real* costs = CostsOf(row);
    const double* v = v_.data();
    double* distance = distance_.data();
    Doubles least[kStride / kStep];
    std::fill_n(least, kStride / kStep, Splat<Doubles>(kUnreached));
    for (int64_t first = 0, width = width_; first < width; first += kStride) {
      ROI_UNROLL for (int k = 0; k < kStride / kStep; ++k) {
        const int64_t j = first + k * kStep;
        Doubles through = LoadDoubles(costs + j) + base - Read<Doubles>(v + j);
        if constexpr (!is_first) through = Min(through, Read<Doubles>(distance + j));
        StoreVector<kStep>(through, distance + j);
        least[k] = Min(least[k], through);
      }
    }
    return MinOfLanes(Min(Min(least[0], least[1]), Min(least[2], least[3])))[0];
  }

  // Of the columns at this distance, the first free one, or else the first.
  int ColumnAt(double nearest) const {
    int first = -1;
    for (int64_t at = 0; at < width_; at += kStride) {
      unsigned bits = 0;
      ROI_UNROLL for (int k = 0; k < kStride; k += kStep) {
        bits |= LaneBits(Read<Doubles>(&distance_[at + k]) == nearest) << k;
      }
      for (; bits != 0; bits &= bits - 1) {
        const int column = at + __builtin_ctz(bits);
        if (row_of_[column] < 0) return column;
        if (first < 0) first = column;
      }
    }
    return first;
  }

  // The visit by way of which a column got its distance. To find it again for the few columns of
  // the path is quicker than to note it for all in the inner loop.
  const Visit& Predecessor(const Visit& of) const {
    return *std::find_if(visits_.begin(), visits_.end() - 1, [&](const Visit& visit) {
      return double(CostsOf(visit.row)[of.column]) + visit.base - of.v == of.distance;
    });
  }

  void AddRow(int start) {
    visits_.assign(1, {start, -1, 0, 0, 0});
    u_[start] = 0;
    RowToDrop drop;
    Visit end{-1, -1, 0, 0, 0};  // The free column that ends the path.
    for (double nearest = Relax<true>(start, 0); nearest < kUnreached;) {
      const int column = ColumnAt(nearest), row = row_of_[column];
      end.distance = nearest;
      if (row < 0) {
        end.column = column, end.v = v_[column];
        break;
      }
      const double base = nearest - u_[row];
      visits_.push_back({row, column, nearest, base, v_[column]});
      drop.Consider(column, base);
      v_[column] = -kUnreached, distance_[column] = kUnreached;
      nearest = Relax<false>(row, base);
    }
    for (const Visit& visit : visits_) {
      u_[visit.row] += end.distance - visit.distance;
      if (visit.column >= 0) v_[visit.column] = visit.v - (end.distance - visit.distance);
    }
    if (end.column < 0) {
      const auto owns = [&](const Visit& visit) { return visit.column == drop.column; };
      end = *std::find_if(visits_.begin(), visits_.end(), owns);
      column_of_[end.row] = -1;
    }
    for (const Visit* step = &end; step->column >= 0;) {
      const Visit& before = Predecessor(*step);
      row_of_[step->column] = before.row, column_of_[before.row] = step->column;
      step = &before;
    }
  }

  const AssignmentArgs& args_;
  const int64_t width_;  // The columns, and some forbidden ones to fill the last stride.
  const std::unique_ptr<Real[]> costs_;
  std::vector<double> u_, v_, distance_;
  std::vector<Visit> visits_;
  int32_t *column_of_, *row_of_;
};

}  // namespace

void LinearAssignment(ThisIsa, const AssignmentArgs& args, Context& context) {
  if (args.Rows() == 0) {
    std::fill_n(args.RowOfColumn(0), args.images * args.Columns(), -1);
    return;
  }
  WithBoxType(args.type, [&](auto real) {
    const double cost = 4.0 * args.queries * args.targets;
    ParallelFor(context, args.images, cost, [&](int64_t begin, int64_t end) {
      Solver<decltype(real)> solver(args);
      for (int64_t image = begin; image < end; ++image) solver.Solve(image);
    });
  });
}

}  // namespace roi
