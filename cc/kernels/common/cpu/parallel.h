// Parallel loops on the thread pool that the caller lends.
#pragma once

#include "cc/kernels/common/context.h"

namespace roi {

// How many shards `elements` values read or written deserve.
int64_t ShardCount(const Context& context, double elements);

// Calls `body(begin, end)` on ranges that together make 0 .. count - 1, in any order and on any of
// the context's threads. One item reads or writes about `item_elements` values. No result may
// depend on where the ranges are cut. An exception in `body` is thrown again here.
void ParallelFor(Context& context, int64_t count, double item_elements,
                 const std::function<void(int64_t, int64_t)>& body);

// Splits a range of items, which are the rows of groups of `size`, and calls `body(group, rows)`.
template <typename Body>
void ForEachGroup(int64_t begin, int64_t end, int64_t size, Body body) {
  for (int64_t group = begin / size; group * size < end; ++group) {
    body(group,
         Range{int(Max<int64_t>(begin - group * size, 0)), int(Min(end - group * size, size))});
  }
}

}  // namespace roi
