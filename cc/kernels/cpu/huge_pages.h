#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace roi {

// Fresh memory then faults in 2 MB at a time. In small pages, that takes longer than most kernels.
inline void PreferHugePages(void* data, size_t bytes) {
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = (start + kHugePage - 1) & -kHugePage, end = (start + bytes) & -kHugePage;
  // Only advice, so a refusal is of no interest.
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
}

}  // namespace roi
