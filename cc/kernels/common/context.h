// The services that a framework lends to the kernels.
#pragma once

#include <functional>
#include <vector>

#include "cc/kernels/common/error.h"
#include "cc/kernels/common/math.h"

namespace roi {

enum class Device { kCpu, kCuda };

// What a caller lends to the kernels for one run: threads or a stream, and scratch memory.
class Context {
 public:
  virtual ~Context() = default;

  // Runs `task` on this thread, and offers it to `count - 1` others. Those may start at any later
  // time, even after this has returned. Only called if `threads` is above 1.
  virtual void RunOn(int count, const std::function<void()>& task) {
    for (int helper = 1; helper < count; ++helper) Schedule(task);
    task();
  }

  // Uninitialised memory on the device, valid for the work of this run. Only the thread that
  // started the run may ask.
  template <typename T>
  T* Scratch(int64_t count) {
    const size_t bytes = Max<int64_t>(count, 1) * sizeof(T);
    void* memory = Allocate(bytes);
    if (!memory) Fail(Fault::kOutOfMemory, "could not allocate ", bytes, " bytes of scratch.");
    return static_cast<T*>(memory);
  }

  Device device = Device::kCpu;
  int threads = 1;
  void* stream = nullptr;

 private:
  // Queues a task for another thread. A caller whose pool has no queue overrides RunOn instead.
  virtual void Schedule(std::function<void()> task) { task(); }
  // Returns memory that is aligned to 16 bytes or more, or null on failure.
  virtual void* Allocate(size_t bytes) = 0;
};

}  // namespace roi
