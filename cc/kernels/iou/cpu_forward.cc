// box_iou on the CPU: fills the matrix a tile at a time, with a box in each vector lane.
#include "cc/kernels/common/cpu/box_tile.h"
#include "cc/kernels/common/cpu/non_temporal.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/iou/op.h"

namespace roi {
namespace {

constexpr int kLongRow = 256;
// An IoU matrix is written in short strips, which makes ordinary stores slow. So non-temporal
// stores pay from half the usual size.
constexpr int64_t kLeastNonTemporalIouBytes = kLeastNonTemporalBytes / 2;

template <typename B>
using RowTile = BoxTile<B, 64>;
template <typename B>
using ColumnTile = BoxTile<B, 1024>;

template <typename B, typename Real = typename B::Real>
ROI_HD void FillRows(const RowTile<B>& rows, Range is, const ColumnTile<B>& columns,
                     OverlapMode mode, int64_t row_stride, Real* out) {
  const int count = columns.size();
  const int last = Max(count - kLanes<Real>, 0);  // The last vector overlaps the one before.
  for (int i = is.begin; i < is.end; ++i, out += row_stride) {
    const Boxes<B> row = rows.Repeated(i);
    int j = 0;
    if (count >= kLongRow) {  // Then no other vector straddles two cache lines.
      StoreVector<kLanes<Real>>(Overlap(row, columns.From(0), mode), out);
      j = -reinterpret_cast<uintptr_t>(out) % kVectorBytes / sizeof(Real);
    }
    for (; j < last; j += kLanes<Real>) {
      __builtin_prefetch(out + row_stride + j, 1);  // A strip is too short for the CPU to catch on.
      StoreVector<kLanes<Real>>(Overlap(row, columns.From(j), mode), out + j);
    }
    StoreUpTo(count, Overlap(row, columns.From(last), mode), out + last);
  }
}

// Stores straight from registers, so that arithmetic and stores overlap. A vector is a cache line.
template <typename B, typename Real = typename B::Real>
ROI_HD void FillRowNonTemporal(const Boxes<B>& row, const ColumnTile<B>& columns, OverlapMode mode,
                               Real* out) {
  constexpr int kStep = kLanes<Real>;
  const int count = columns.size(), begin = -reinterpret_cast<uintptr_t>(out) % 64 / sizeof(Real);
  const int end = count - (count - begin) % kStep;
  PrefetchEnds(out, count);
  for (int j = begin; j < end; j += kStep)
    StoreNonTemporal(Overlap(row, columns.From(j), mode), out + j);
  StoreUpTo(begin, Overlap(row, columns.From(0), mode), out);
  const auto last = Overlap(row, columns.From(count - kStep), mode);
  for (int j = end; j < count; ++j) out[j] = last[j - (count - kStep)];
}

template <typename B, typename Real = typename B::Real>
ROI_HD void FillBlock(const RowTile<B>& rows, const ColumnTile<B>& columns, OverlapMode mode,
                      bool non_temporal, int64_t row_stride, Real* out) {
  if (kVectorBytes < 64 || !non_temporal)
    return FillRows(rows, {0, rows.size()}, columns, mode, row_stride, out);
  if (columns.size() >= kLongRow) {
    for (int i = 0; i < rows.size(); ++i)
      FillRowNonTemporal(rows.Repeated(i), columns, mode, out + i * row_stride);
    return;
  }
  alignas(64) Real buffer[ColumnTile<B>::kCapacity];  // Joins short rows into whole cache lines.
  const int count = columns.size();
  const int adjacent_rows = count == row_stride ? ColumnTile<B>::kCapacity / count : 1;
  for (int i = 0; i < rows.size(); i += adjacent_rows) {
    const Range is = {i, Min(i + adjacent_rows, rows.size())};
    Real* to = out + i * row_stride;
    PrefetchEnds(to, is.size() * count);
    FillRows(rows, is, columns, mode, count, buffer);
    CopyNonTemporal(buffer, is.size() * count, to);
  }
}

// The items are blocks of the matrix, so the work is shared out whichever list is the long one.
template <typename B, typename Real = typename B::Real>
void FillMatrix(const IouArgs& args, Context& context) {
  constexpr int kRows = RowTile<B>::kCapacity, kColumns = ColumnTile<B>::kCapacity;
  const int64_t height = args.rows.total(), width = args.second.count;
  const int64_t down = CeilDiv(height, kRows), across = CeilDiv(width, kColumns);
  const double cost = Min<double>(height, kRows) * (Min<double>(width, kColumns) + 16);
  // With narrower vectors the arithmetic sets the pace, and the buffer would only add to it.
  const bool non_temporal =
      kVectorBytes == 64 && height * width >= kLeastNonTemporalIouBytes / int64_t{sizeof(Real)};
  ParallelFor(context, down * across, cost, [&](int64_t begin, int64_t end) {
    RowTile<B> rows;
    ColumnTile<B> columns;
    const Real* loaded = nullptr;
    for (int64_t block = begin; block < end; ++block) {
      const int64_t top = block % down * kRows, column = block / down * kColumns;
      args.rows.ForEachPart(
          top, Min(top + kRows, height), [&](int64_t image, int64_t row, int count) {
            rows.Load(args.first.At<B>(image, row), count, args.rule);
            const Real* wanted = args.second.At<B>(image, column);
            if (std::exchange(loaded, wanted) != wanted)
              columns.Load(wanted, width - column, args.rule);
            Real* out = static_cast<Real*>(args.overlaps) + args.PairOffset(image, row, column);
            // The common mode gets a loop of its own, with no branch in it.
            args.rule.mode == OverlapMode::kIou
                ? FillBlock(rows, columns, OverlapMode::kIou, non_temporal, width, out)
                : FillBlock(rows, columns, args.rule.mode, non_temporal, width, out);
          });
    }
    if (non_temporal) FenceNonTemporalStores();
  });
}

template <typename B, typename Real = typename B::Real>
void FillPairs(const IouArgs& args, Context& context) {
  ParallelFor(context, args.first.count, 9, [&](int64_t begin, int64_t end) {
    BoxTile<B> first, second;
    for (int64_t at = begin; at < end; at += first.size()) {
      first.Load(args.first.At<B>(0, at), end - at, args.rule);
      second.Load(args.second.At<B>(0, at), end - at, args.rule);
      for (int i = 0; i < first.size(); i += kLanes<Real>) {
        StoreUpTo(first.size() - i, Overlap(first.From(i), second.From(i), args.rule.mode),
                  static_cast<Real*>(args.overlaps) + at + i);
      }
    }
  });
}

}  // namespace

void BoxIou(ThisIsa, const IouArgs& args, Context& context) {
  WithBoxOf(args.type, args.rule.format, [&](auto box) {
    using B = decltype(box);
    args.paired ? FillPairs<B>(args, context) : FillMatrix<B>(args, context);
  });
}

}  // namespace roi
