#pragma once

#include <sys/mman.h>

#include <cstdint>

namespace roi {

// Large tensors are mapped afresh for each call, and faulting them in 4 KB at a time costs more
// than most kernels do. This is only advice, so a refusal is of no interest.
inline void PreferHugePages(void* data, int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t begin = (reinterpret_cast<uintptr_t>(data) + kHugePage - 1) & -kHugePage;
  const uintptr_t end = (reinterpret_cast<uintptr_t>(data) + bytes) & -kHugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

}  // namespace roi
