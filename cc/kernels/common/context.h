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

  // Has another thread run `task`, at any later time. Only called if `threads` is above 1.
  virtual void Schedule(std::function<void()> task) { task(); }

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
  // Returns memory that is aligned to 16 bytes or more, or null on failure.
  virtual void* Allocate(size_t bytes) = 0;
};

}  // namespace roi
