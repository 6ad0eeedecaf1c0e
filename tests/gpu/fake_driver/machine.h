// The fake machine: two GPUs, whose streams do their work at once.
#pragma once

#include <cstdint>

struct CUctx_st {
  int device;
};

struct CUstream_st {
  int device;
};

constexpr int kDevices = 2;
constexpr int kHost = -1;

// Is 0 in the driver's type of result, and in the runtime's.
struct Success {
  template <typename Result>
  operator Result() const {
    return {};
  }
};

template <typename T, typename Value>
Success Give(T* answer, Value value) {
  *answer = value;
  return {};
}

extern "C" {

// A device address faults if the host touches it. `fake_contents` finds the bytes behind one.
int fake_device_of(const void* address);
void* fake_contents(const void* address);

// Of the calling thread's context, or kHost if it has none.
int fake_current_device();

// For the tests.
extern int64_t fake_bytes_to_host, fake_bytes_reserved;
extern CUstream_st* fake_stream_of_last_kernel;
}
