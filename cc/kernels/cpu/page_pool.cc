#include "cc/kernels/cpu/page_pool.h"

#include <sys/mman.h>

#include <cstdint>
#include <map>
#include <mutex>

namespace roi {
namespace {

constexpr size_t kHugePage = 2 << 20;
constexpr size_t kLeastPooledBytes = 8 << 20;
constexpr size_t kMostIdleBytes = 512 << 20;

uintptr_t RoundUp(uintptr_t value) { return (value + kHugePage - 1) & -kHugePage; }

// Starts on a huge page, which mmap alone does not promise.
char* MapHugePages(size_t bytes) {
  void* mapped =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* pages = static_cast<char*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(pages + bytes, kHugePage - lead);
  PreferHugePages(pages, bytes);
  return pages;
}

class Pool {
 public:
  char* Take(size_t bytes) {
    std::lock_guard lock(mutex_);
    auto best = idle_.end();
    for (auto run = idle_.begin(); run != idle_.end(); ++run) {
      if (run->second >= bytes && (best == idle_.end() || run->second < best->second)) best = run;
    }
    if (best == idle_.end()) {
      // Letting go first means that the pool never holds more than was once in use at one time.
      for (const auto [pages, size] : idle_) munmap(pages, size);
      idle_.clear();
      idle_bytes_ = 0;
      return MapHugePages(bytes);
    }
    const auto [pages, size] = *best;
    if (size > bytes) idle_[pages + bytes] = size - bytes;
    idle_.erase(best);
    idle_bytes_ -= bytes;
    return pages;
  }

  void Return(char* pages, size_t bytes) {
    std::lock_guard lock(mutex_);
    if (idle_bytes_ + bytes > kMostIdleBytes) return void(munmap(pages, bytes));
    madvise(pages, bytes, MADV_FREE);
    idle_bytes_ += bytes;
    const auto run = idle_.emplace(pages, bytes).first;
    JoinWithNext(run);
    if (run != idle_.begin()) JoinWithNext(std::prev(run));
  }

 private:
  using Runs = std::map<char*, size_t>;

  void JoinWithNext(Runs::iterator run) {
    const auto next = idle_.find(run->first + run->second);
    if (next == idle_.end()) return;
    run->second += next->second;
    idle_.erase(next);
  }

  std::mutex mutex_;
  Runs idle_;
  size_t idle_bytes_ = 0;
};

Pool& ThePool() {
  static Pool* pool = new Pool;  // Never destroyed, as tensors may outlive static objects.
  return *pool;
}

}  // namespace

void ReturnToPool::operator()(char* pages) const { ThePool().Return(pages, bytes); }

PooledPages TakePages(size_t bytes) {
  if (bytes < kLeastPooledBytes || bytes > PTRDIFF_MAX) return nullptr;
  return {ThePool().Take(RoundUp(bytes)), {RoundUp(bytes)}};
}

void PreferHugePages(void* data, size_t bytes) {
  const uintptr_t start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = RoundUp(start), end = (start + bytes) & -kHugePage;
  // Only advice, so a refusal is of no interest.
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
}

}  // namespace roi
