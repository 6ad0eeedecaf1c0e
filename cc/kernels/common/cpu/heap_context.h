// A Context for callers that lend no scratch memory on the host.
#pragma once

#include <memory>
#include <new>

#include "cc/kernels/common/context.h"
#include "cc/kernels/common/cpu/huge_pages.h"

namespace roi {

class HeapContext : public Context {
  static constexpr size_t kLine = 64;  // So that no vector straddles two cache lines.

  void* Allocate(size_t bytes) override {
    // No exception, which would have to cross from the adapter's library into the kernels'.
    char* const memory = scratch_.emplace_back(new (std::nothrow) char[bytes + kLine]).get();
    if (!memory) return nullptr;
    PreferHugePages(memory, bytes);
    return memory + -reinterpret_cast<uintptr_t>(memory) % kLine;
  }

  std::vector<std::unique_ptr<char[]>> scratch_;
};

}  // namespace roi
