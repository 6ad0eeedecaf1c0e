// Matrix transposition by SIMD shuffles.
#pragma once

#include "cc/kernels/common/cpu/vector.h"

namespace roi {
inline namespace ROI_ISA {

// Transposes a dense matrix that is held in vectors, or one in each equal part of them.
// Interleaving the first half of the matrix with the second, log2(rows) times over, does it.
template <int rows, int columns, typename V, int count>
ROI_HD void TransposeVectors(V (&vectors)[count]) {
  constexpr int kPart = rows * columns / count, kWidth = sizeof(V) / sizeof(vectors[0][0]);
  using Order = decltype(vectors[0] < vectors[0]);
  Order low, high;
  ROI_UNROLL for (int i = 0; i < kWidth; ++i) {
    low[i] = i / kPart * kPart + i % kPart / 2 + i % 2 * kWidth;
    high[i] = low[i] + kPart / 2;
  }
  ROI_UNROLL for (int round = 1; round < rows; round *= 2) {
    V mixed[count];
    ROI_UNROLL for (int i = 0; i < count / 2; ++i) {
      mixed[2 * i] = __builtin_shuffle(vectors[i], vectors[i + count / 2], low);
      mixed[2 * i + 1] = __builtin_shuffle(vectors[i], vectors[i + count / 2], high);
    }
    ROI_UNROLL for (int i = 0; i < count; ++i) vectors[i] = mixed[i];
  }
}

// The same for a matrix of a few vectors, whose count need not be a power of two. Each vector of
// the result picks its elements from each of the others in turn.
template <int rows, int columns, typename V, int count>
ROI_HD void TransposeThin(V (&vectors)[count]) {
  constexpr int kWidth = rows * columns / count;
  V result[count];
  ROI_UNROLL for (int to = 0; to < count; ++to) {
    result[to] = vectors[0];
    ROI_UNROLL for (int from = 1; from < count; ++from) {
      decltype(V{} < V{}) order;
      ROI_UNROLL for (int lane = 0; lane < kWidth; ++lane) {
        const int at = to * kWidth + lane, source = at % rows * columns + at / rows;
        order[lane] = source / kWidth == from ? kWidth + source % kWidth
                      : from == 1             ? source % kWidth
                                              : lane;
      }
      result[to] = __builtin_shuffle(result[to], vectors[from], order);
    }
  }
  ROI_UNROLL for (int k = 0; k < count; ++k) vectors[k] = result[k];
}

using Quarter = Lanes<long long, 2>;  // Shuffles are cheap within such a part of a vector.

// A vector whose k-th 16 bytes are `part(k)`.
template <int parts = kVectorBytes / 16, typename Part>
ROI_HD auto FromParts(Part part, int first = 0) {
  if constexpr (parts == 1) {
    return part(first);
  } else {
    return Joined(FromParts<parts / 2>(part, first), FromParts<parts / 2>(part, first + parts / 2));
  }
}

// Squares are 16 bytes wide, as shuffles cross such parts of a vector only at a price. A vector
// holds a row of each of `parts` squares, one below the other, so its transpose is one run.
template <int parts, typename T, typename Meanwhile>
void TransposeSquares(const T* from, int64_t from_stride, int64_t rows, int64_t columns, T* to,
                      int64_t to_stride, Meanwhile& meanwhile) {
  constexpr int n = 16 / sizeof(T), kHeight = n * parts;
  if constexpr (parts > 1) {
    // The last few rows go in narrower vectors: of 49, the 49th would otherwise cost 16.
    if (const int64_t left = rows % kHeight; rows < kHeight || (left > 0 && left <= kHeight / 2)) {
      const int64_t first = Max<int64_t>(rows - CeilDiv(left, n) * n, 0);
      TransposeSquares<parts / 2>(from + first * from_stride, from_stride, rows - first, columns,
                                  to + first, to_stride, meanwhile);
      rows -= left;
    }
  }
  using V = Lanes<std::conditional_t<kIsHalf<T>, uint16_t, T>, kHeight>;
  for (int64_t next_row = 0; next_row < rows; next_row += kHeight) {
    const int64_t r = Min(next_row, rows - kHeight);  // The last squares overlap those before.
    for (int64_t next_column = 0; next_column < columns; next_column += n) {
      const int64_t c = Min(next_column, columns - n);
      V squares[n];
      ROI_UNROLL for (int i = 0; i < n; ++i) {
        squares[i] = V(FromParts<parts>(
            [&](int part) { return Read<Quarter>(from + (r + i + part * n) * from_stride + c); }));
      }
      TransposeVectors<n, n>(squares);
      ROI_UNROLL for (int i = 0; i < n; ++i) {
        memcpy(to + (c + i) * to_stride + r, &squares[i], sizeof(V));
      }
      meanwhile(sizeof squares);
    }
  }
}

struct DoNothing {
  ROI_HD void operator()(int) const {}
};

// Writes the transpose of a `rows` x `columns` matrix. A stride is the distance between rows.
// `meanwhile(bytes)` is told the size of each piece as it is moved, so that a caller can prefetch
// at the same pace.
template <typename T, typename Meanwhile = DoNothing>
void Transpose(const T* from, int64_t from_stride, int64_t rows, int64_t columns, T* to,
               int64_t to_stride, Meanwhile meanwhile = {}) {
  constexpr int n = 16 / sizeof(T);
  // Too thin for squares. The long side makes the inner loop.
  if (rows < n) {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c) to[c * to_stride + r] = from[r * from_stride + c];
    }
    return;
  }
  if (columns < n) {
    for (int64_t c = 0; c < columns; ++c) {
      for (int64_t r = 0; r < rows; ++r) to[c * to_stride + r] = from[r * from_stride + c];
    }
    return;
  }
  TransposeSquares<kVectorBytes / 16>(from, from_stride, rows, columns, to, to_stride, meanwhile);
}

}  // namespace ROI_ISA
}  // namespace roi
