// Asks Linux for transparent huge pages behind a large result.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace roi {

// With huge pages, fresh memory faults in 2 MB at a time. Faulting it in 4 KB at a time takes
// longer than most kernels do.
inline void PreferHugePages(void* data, size_t bytes) {
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = (start + kHugePage - 1) & -kHugePage, end = (start + bytes) & -kHugePage;
  // Only advice, so a refusal is of no interest.
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
}

}  // namespace roi
