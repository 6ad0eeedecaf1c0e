// The C library maps each large tensor afresh, and the system then faults in and clears every page
// of it, which takes longer than most of our kernels do. So large results reuse the pages of
// earlier ones. Idle pages are few, and the system may take them back whenever it is short.
#pragma once

#include <cstddef>
#include <memory>

#include "cc/kernels/core/macros.h"

namespace roi {

struct ReturnToPool {
  size_t bytes;
  ROI_API void operator()(char* pages) const;
};
using PooledPages = std::unique_ptr<char[], ReturnToPool>;

// Uninitialised memory. Null if `bytes` is too little to gain by it, or cannot be had.
ROI_API PooledPages TakePages(size_t bytes);

// For large memory from elsewhere, which then at least faults 2 MB at a time.
void PreferHugePages(void* data, size_t bytes);

}  // namespace roi
