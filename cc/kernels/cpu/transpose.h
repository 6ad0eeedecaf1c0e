#pragma once

#include "cc/kernels/cpu/vector.h"

namespace roi {
inline namespace ROI_ISA {

// Transposes a dense matrix that is held in vectors. Interleaving the first half
// of the matrix with the second, log2(rows) times over, does it.
template <int rows, int columns, typename V, int count>
ROI_HD void TransposeVectors(V (&vectors)[count]) {
  constexpr int kWidth = rows * columns / count;
  using Order = decltype(vectors[0] < vectors[0]);
  Order low, high;
  ROI_UNROLL for (int i = 0; i < kWidth; ++i) {
    low[i] = i / 2 + i % 2 * kWidth;
    high[i] = low[i] + kWidth / 2;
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

// Writes the transpose of a `rows` x `columns` matrix. A stride is the distance between rows.
template <typename T>
void Transpose(const T* from, int64_t from_stride, int64_t rows, int64_t columns, T* to,
               int64_t to_stride) {
  // 16-byte vectors, as wider ones interleave across halves only at a price.
  using Element = std::conditional_t<kIsHalf<T>, uint16_t, T>;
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
  for (int64_t next_row = 0; next_row < rows; next_row += n) {
    const int64_t r = Min(next_row, rows - n);  // The last square overlaps the one before.
    for (int64_t next_column = 0; next_column < columns; next_column += n) {
      const int64_t c = Min(next_column, columns - n);
      Lanes<Element, n> square[n];
      ROI_UNROLL for (int i = 0; i < n; ++i)
          memcpy(&square[i], from + (r + i) * from_stride + c, 16);
      TransposeVectors<n, n>(square);
      ROI_UNROLL for (int i = 0; i < n; ++i) memcpy(to + (c + i) * to_stride + r, &square[i], 16);
    }
  }
}

template <typename T>
void Transpose(const T* from, int64_t rows, int64_t columns, T* to) {
  Transpose(from, columns, rows, columns, to, rows);
}

}  // namespace ROI_ISA
}  // namespace roi
