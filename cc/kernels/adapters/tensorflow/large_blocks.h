// An allocator that keeps a few large blocks, so that their pages are still mapped for the next
// call.
//
// With oneDNN off, TensorFlow takes every tensor from malloc. glibc unmaps a freed block of over
// 32 MB, and a smaller one too if that empties one of the 64 MB heaps that it gives to threads
// other than the main one. To fault those pages in again takes longer than most of our kernels do.
// With oneDNN on, TensorFlow keeps blocks itself, and this allocator is not used.
#pragma once

#include <cstdlib>
#include <list>
#include <mutex>

#include "tensorflow/core/framework/allocator.h"

namespace roi {

class LargeBlocks : public tensorflow::Allocator {
 public:
  static constexpr size_t kLeastBytes = 4 << 20, kMostKeptBytes = 128 << 20;

  // Never destroyed, as tensors may outlive every static object.
  static LargeBlocks* Get() {
    static LargeBlocks* const instance = new LargeBlocks;
    return instance;
  }

  std::string Name() override { return "tf_roi_ops_large_blocks"; }

  void* AllocateRaw(size_t alignment, size_t bytes) override {
    std::lock_guard lock(mutex_);
    for (auto block = kept_.begin(); block != kept_.end(); ++block) {
      // The size of a result often varies a little, with the number of boxes.
      if (block->bytes < bytes || block->bytes > bytes + bytes / 2) continue;
      kept_bytes_ -= block->bytes;
      lent_.splice(lent_.begin(), kept_, block);
      return block->data;
    }
    void* const data = std::aligned_alloc(alignment, (bytes + alignment - 1) & -alignment);
    if (data) lent_.push_front({data, bytes});
    return data;
  }

  void DeallocateRaw(void* data) override {
    std::lock_guard lock(mutex_);
    auto block = lent_.begin();
    while (block->data != data) ++block;
    kept_bytes_ += block->bytes;
    kept_.splice(kept_.begin(), lent_, block);
    for (; kept_bytes_ > kMostKeptBytes; kept_.pop_back()) {
      kept_bytes_ -= kept_.back().bytes;
      std::free(kept_.back().data);
    }
  }

 private:
  struct Block {
    void* data;
    size_t bytes;
  };

  std::mutex mutex_;
  std::list<Block> lent_, kept_;  // The latest first.
  size_t kept_bytes_ = 0;
};

}  // namespace roi
