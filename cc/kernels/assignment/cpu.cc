// linear_assignment on the CPU, with a column in each vector lane. Threads share the images.
#include <algorithm>
#include <memory>

#include "cc/kernels/assignment/op.h"
#include "cc/kernels/common/cpu/aligned_vector.h"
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
  explicit Solver(const AssignmentArgs& args) : args_(args) {}

  void Solve(int64_t image) {
    const uint8_t* valid = args_.valid + image * args_.targets;
    const Real* given =
        static_cast<const Real*>(args_.costs) + image * args_.queries * args_.targets;
    const int valid_targets = args_.targets - std::count(valid, valid + args_.targets, 0);
    const Orientation sides = args_.Orient(image, valid_targets);
    Reset(sides, Min(valid_targets, args_.queries));
    sides.rows_are_targets ? CopyByTargets(given, valid) : CopyByQueries(given, valid);
    CleanCosts(sides.columns);
    for (int row = 0; row < sides.rows; ++row) {
      if (CostsOf(row)) AddRow(row);
    }
  }

 private:
  // A row that the search has met, through the column that it owns.
  struct Visit {
    int row, column;
    double distance, base, v;  // `v` is the column's dual. In `v_`, -inf marks it as closed.
  };

  Real* CostsOf(int row) const { return costs_of_[row]; }

  void Reset(const Orientation& sides, int valid_rows) {
    column_of_ = sides.column_of, row_of_ = sides.row_of;
    std::fill_n(column_of_, sides.rows, -1);
    std::fill_n(row_of_, sides.columns, -1);
    width_ = CeilDiv(sides.columns, kStride) * kStride;
    size_ = valid_rows * width_;
    if (size_ > capacity_) storage_.reset(new Real[(capacity_ = size_) + kLanes<Real>]);
    costs_ =
        storage_.get() + -reinterpret_cast<uintptr_t>(storage_.get()) / sizeof(Real) % kLanes<Real>;
    costs_of_.assign(sides.rows, nullptr);
    u_.resize(sides.rows);
    v_.assign(width_, 0);
    distance_.resize(width_);
  }

  // Transposes each run of valid targets, so that the others take no time and no memory.
  void CopyByTargets(const Real* given, const uint8_t* valid) {
    Real* next = costs_;
    for (int end = 0, begin; end < args_.targets;) {
      begin = std::find_if(valid + end, valid + args_.targets, [](uint8_t x) { return x; }) - valid;
      end = std::find(valid + begin, valid + args_.targets, 0) - valid;
      Transpose(given + begin, args_.targets, args_.queries, end - begin, next, width_);
      for (int row = begin; row < end; ++row, next += width_) costs_of_[row] = next;
    }
  }

  void CopyByQueries(const Real* given, const uint8_t* valid) {
    for (int row = 0; row < args_.queries; ++row, given += args_.targets) {
      Real* costs = costs_of_[row] = costs_ + row * width_;
      for (int j = 0; j < args_.targets; ++j) costs[j] = valid[j] ? given[j] : Real(kUnreached);
    }
  }

  void CleanCosts(int columns) {
    Real *const begin = costs_, *const end = begin + size_;
    LargestSizes<Vector<Real>> of_lanes{};
    for (Real* row = begin; row < end; row += width_) {
      std::fill(row + columns, row + width_, Real(kUnreached));
      for (int64_t j = 0, width = width_; j < width; j += kLanes<Real>) {
        const Vector<Real> clean = CleanCost(Read<Vector<Real>>(row + j));
        StoreVector<kLanes<Real>>(clean, row + j);
        of_lanes.Add(clean);
      }
    }
    LargestSizes<Real> sizes{};
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      sizes.Add(of_lanes.first[lane]), sizes.Add(of_lanes.second[lane]);
    }
    if (const Real cap = sizes.Cap(); cap < sizes.first) {
      std::transform(begin, end, begin, [=](Real cost) { return Capped(cost, cap); });
    }
  }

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
  int64_t width_;  // The columns, and some forbidden ones to fill the last stride.
  std::unique_ptr<Real[]> storage_;  // Not a vector, which would clear it.
  Real* costs_;  // Those of the valid rows, at the first aligned address in `storage_`.
  int64_t size_, capacity_ = 0;
  std::vector<Real*> costs_of_;  // For each row, or null if it is not valid.
  AlignedVector<double> u_, v_, distance_;
  std::vector<Visit> visits_;
  int32_t *column_of_, *row_of_;
};

}  // namespace

void LinearAssignment(ThisIsa, const AssignmentArgs& args, Context& context) {
  if (args.queries == 0 || args.targets == 0) {
    std::fill_n(args.target_of_query, args.images * args.queries, -1);
    std::fill_n(args.query_of_target, args.images * args.targets, -1);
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
