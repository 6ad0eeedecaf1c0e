// The bounds check for a tensor of indices.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>

#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/common/tensor.h"

namespace roi {

enum class Padding { kMinusOne, kAnyNegative };

// Refuses the first element of `indices` that is neither padding nor below `count`. `meaning` says
// what the indices stand for.
template <typename Index>
void CheckIndices(Context& context, const char* name, const Tensor& indices, int64_t count,
                  const char* meaning, Padding padding = Padding::kMinusOne) {
  const Index* data = indices.as<Index>();
  const Index last = count - 1;
  const Index least = padding == Padding::kMinusOne ? -1 : std::numeric_limits<Index>::min();
  const auto is_bad = [=](Index index) { return (index < least) | (index > last); };
  std::atomic<bool> any_bad{false};
  ParallelFor(context, indices.size(), 1, [&](int64_t begin, int64_t end) {
    Index bad = 0;  // No early exit, so that the loop becomes vector code.
    for (int64_t i = begin; i < end; ++i) bad |= is_bad(data[i]);
    if (bad) any_bad = true;
  });
  if (!any_bad) return;

  const int64_t first = std::find_if(data, data + indices.size(), is_bad) - data;
  std::string position;
  for (int64_t axis = indices.shape.size() - 1, rest = first; axis >= 0; --axis) {
    position = Text(axis ? ", " : "", rest % indices.shape[axis], position);
    rest /= indices.shape[axis];
  }
  Fail(Fault::kBadValue, name, "[", position, "] must be ", least == -1 ? "-1" : "negative",
       " or one of the ", count, " ", meaning, ", got ", data[first], ".");
}

}  // namespace roi
